"""Restores the alignment that a class inherits from an `alignas` base.

cicc drops an empty base and flattens one whose tail padding is reused, and the base's attribute
goes with it. An attribute on a member survives, so a second run gives each such class an aligned
member, and the alignments that result are copied back.
"""

import re
from pathlib import Path

from nvshim.config.unit import CiccRun, CodeOptions
from nvshim.frontend.lowered_c import clang, layouts, probe, repairs
from nvshim.frontend.lowered_c.preprocessed import Preprocessed
from nvshim.frontend.lowered_c.reader import (
    LITERAL,
    PARENTHESES,
    Item,
    reachable,
)
from nvshim.support.errors import Unsupported
from nvshim.toolkit.toolchain import Toolchain

_ALIGNED_RECORD = re.compile(r"\}[^{};]*__aligned__[^{};]*;\s*$")
_OWN_PART = "__SO__"  # a class without its virtual bases, as another embeds it
# No class derives from these. Most standard headers bring one, in `std::aligned_storage`.
_UNNAMED_IN_STD = re.compile(r"_ZNSt\w+Ut_E")
_MARKER = "__nvshim_marker"
_ATTRIBUTE = rf"(?:(?:alignas|__attribute__|__attribute)\s*{PARENTHESES}|\[\[.*?\]\])"
# The preprocessor puts line markers around macros that come from system headers.
_GAP = r"(?:\s|(?<=\n)#[^\n]*\n)*"
_ATTRIBUTES = rf"(?:{_ATTRIBUTE}{_GAP})+"
_LEADING = re.compile(rf"\b(?:struct|class)\b{_GAP}({_ATTRIBUTES})(?=(\w*))")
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
    empty, flattened = _bases_at_risk(items, records)
    if not records or not (empty or flattened):
        return {}
    names = {record.name for record in records}

    def measure(types: list[Item]) -> dict[str, int]:
        types = reachable(types, names)
        texts = [*repairs.plain_c(types, {}), *clang.alignment_queries(types)]
        module = clang.compile_c(texts, (), options, toolchain, scratch / "types.c")
        return clang.take_alignments(module)

    text = _with_markers(source.text, " ".join(empty))
    marked = probe.lower_again(cicc, text, scratch / "aligned", "inherited alignment")
    risky = empty | flattened
    for item in marked:
        marker = f"{_MARKER}[1]" if item.name in empty else _MARKER
        if item.is_record and item.name in risky and marker not in item.text:
            raise Unsupported(f"cannot follow the alignment of {item.name[:80]}")
    printed, true = measure(kept), measure(marked)
    raised = {name: true[name] for name in names if true.get(name, 0) > printed[name]}
    for record in records:
        if record.name.startswith(_OWN_PART):
            raised.pop(record.name, None)  # only a view into a complete object
        elif record.name not in true:
            raise Unsupported(f"cannot tell what alignment {record.name[:80]} inherits")
        elif any(w.startswith(_OWN_PART) and true.get(w, 0) > printed[w] for w in record.words):
            # cicc pads such a class for the alignment that it has lost.
            raise Unsupported(f"{record.name[:80]} has an aligned base that has virtual bases")
    return raised


def _bases_at_risk(items: list[Item], records: list[Item]) -> tuple[set[str], set[str]]:
    """Aligned classes that may be dropped, and flattened. cicc prints a base even if unused."""
    aligned = [
        item
        for item in items
        if item.text.startswith("struct")
        and "__aligned__" in item.text
        and _ALIGNED_RECORD.search(item.text)
    ]
    empty = {item.name for item in aligned if not layouts.members(item)}
    empty = {name for name in empty if not _UNNAMED_IN_STD.fullmatch(name)}
    parts = {record.name.removeprefix(_OWN_PART) for record in records}
    embedded = {
        item.name
        for item in aligned
        if (item.name[2:] if item.name[:2] == "_Z" else f"{len(item.name)}{item.name}") in parts
    }
    return empty, embedded | {item.name for item in layouts.flattened(aligned, records)}


def _with_markers(text: str, empty_classes: str) -> str:
    """Gives each class that has an alignment attribute a last member with the same one."""
    markers = {m.start(): (m[1], 1) for m in _TRAILING.finditer(text) if "align" in m[1]}
    for match in _LEADING.finditer(text):
        if "align" in match[1] and (end := _end_of_class(text, match.end())):
            # Only a member with a size stops an empty base from being dropped.
            length = int(match[2] in empty_classes)
            markers[end] = match[1] + markers.get(end, ("",))[0], length
    # A member of class type needs no initialiser, not even in a constexpr constructor.
    pieces, done = ["struct __nvshim_nothing {};"], 0
    for end, (attributes, length) in sorted(markers.items()):
        aligning = [each for each in re.findall(_ATTRIBUTE, attributes) if "align" in each]
        aligning.sort(key=lambda each: each.startswith("__"))  # standard attributes come first
        member = f"{' '.join(aligning)} ::__nvshim_nothing {_MARKER}[{length}]"
        pieces += [text[done:end], f" public: {member}; "]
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
