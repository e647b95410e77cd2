"""Restores the alignment that a class inherits from an `alignas` base.

cicc drops an empty base and flattens one whose tail padding is reused, and the base's attribute
goes with it. An attribute on a member survives, so a second run gives each such class an aligned
member of no size, and the alignments that result are copied back.
"""

import re
from pathlib import Path

from nvshim.errors import Unsupported
from nvshim.frontend.source import clang, probe, repairs
from nvshim.frontend.source.preprocessed import Preprocessed
from nvshim.frontend.source.reader import (
    LITERAL,
    PARENTHESES,
    Item,
    declared_name,
    reachable,
)
from nvshim.toolchain import Toolchain
from nvshim.unit import CiccRun, CodeOptions

_ALIGNED_RECORD = re.compile(r"\}[^{};]*__aligned__[^{};]*;\s*$")
_PADDING = "__nv_no_debug_dummy"
_ATTRIBUTE = rf"(?:(?:alignas|__attribute__|__attribute)\s*{PARENTHESES}|\[\[.*?\]\])"
# The preprocessor puts line markers around macros that come from system headers.
_GAP = r"(?:\s|(?<=\n)#[^\n]*\n)*"
_ATTRIBUTES = rf"(?:{_ATTRIBUTE}{_GAP})+"
_LEADING = re.compile(rf"\b(?:struct|class)\b{_GAP}({_ATTRIBUTES})")
_TRAILING = re.compile(rf"\}}{_GAP}((?=__attr){_ATTRIBUTES})(?=[*\s]*\w*\s*[;,\[=])")
_PUNCTUATION = re.compile(rf"\n#[^\n]*|(?<![\w]){LITERAL}|[(){{}};]")


def inherited_alignments(
    items: list[Item],
    kept: list[Item],
    source: Preprocessed,
    cicc: CiccRun,
    options: CodeOptions,
    toolchain: Toolchain,
    scratch: Path,
) -> dict[str, int]:
    """The true alignment of each kept record whose printed one is too small."""
    records = [item for item in kept if item.is_record]
    if not _may_lose_alignment(items, records):
        return {}
    names = {record.name for record in records}

    def measure(types: list[Item]) -> dict[str, int]:
        types = reachable(types, names)
        texts = [*repairs.plain_c(types, {}), *clang.alignment_queries(types)]
        module = clang.compile_c(texts, (), options, toolchain, scratch / "types.c")
        return clang.take_alignments(module)

    marked = probe.lower_again(cicc, _with_markers(source.text), scratch / "aligned", "inherited alignment")
    printed, true = measure(kept), measure(marked)
    # A base's own part is only a view into a complete object, and need not recur.
    for name in sorted(names - true.keys()):
        if not name.startswith("__SO__"):
            raise Unsupported(f"cannot tell what alignment {name[:80]} inherits")
    return {
        name: true[name]
        for name in names
        if not name.startswith("__SO__") and true[name] > printed[name]
    }


def _may_lose_alignment(items: list[Item], records: list[Item]) -> bool:
    """cicc prints a base even when nothing refers to it, so all the items are searched."""
    flattened = None
    for item in items:
        if not (
            item.is_record and "__aligned__" in item.text and _ALIGNED_RECORD.search(item.text)
        ):
            continue
        members = [
            declared_name(text) or "" for text in item.code.partition("{")[2].split(";")[:-2]
        ]
        members = [name for name in members if name and not name.startswith(_PADDING)]
        if not members:
            return bool(records)
        if flattened is None:
            flattened = [word for r in records for word in r.words if word.startswith("__")]
        if any(word.endswith(f"_{members[0]}") for word in flattened):
            return True
    return False


def _with_markers(text: str) -> str:
    """Gives each class that has an alignment attribute a last member with the same one."""
    ends = {match.start(): match[1] for match in _TRAILING.finditer(text) if "align" in match[1]}
    for match in _LEADING.finditer(text):
        if "align" in match[1] and (end := _end_of_class(text, match.end())):
            ends[end] = match[1] + ends.get(end, "")
    # A member of class type needs no initialiser, not even in a constexpr constructor.
    pieces, done = ["struct __nvshim_nothing {};"], 0
    for end, attributes in sorted(ends.items()):
        aligning = [each for each in re.findall(_ATTRIBUTE, attributes) if "align" in each]
        # C++ wants the standard attributes first.
        aligning.sort(key=lambda each: each.startswith("__"))
        pieces += [
            text[done:end],
            f" public: {' '.join(aligning)} ::__nvshim_nothing __nvshim_marker[0]; ",
        ]
        done = end
    return "".join([*pieces, text[done:]])


def _end_of_class(text: str, position: int) -> int | None:
    """Where the closing brace is, if a class's body follows."""
    parentheses = braces = 0
    for match in _PUNCTUATION.finditer(text, position):
        token = match[0]
        parentheses += (token == "(") - (token == ")")
        braces += (token == "{") - (token == "}")
        if braces == parentheses == 0 and token in "};":
            # Braces in a template argument, as in `Base<int{4}>`, do not end the class.
            if token == "}" and text[match.end() : match.end() + 20].lstrip()[:1] in ">,":
                continue
            return match.start() if token == "}" else None
    return None
