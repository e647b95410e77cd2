"""Guards against names that bind differently in the lowered C than in the source.

cicc makes the names of block locals unique, but not those of parameters or of variables declared
in a `for` header or a condition. It also prints `::n` as `n`, and hoists declarations.
"""

import re
from collections.abc import Iterator

from nvshim.frontend.lowered_c.preprocessed import Preprocessed
from nvshim.frontend.lowered_c.reader import (
    BASIC_TYPES,
    SPECIFIERS,
    TAGS,
    Item,
    Kind,
    declared_name,
)
from nvshim.frontend.lowered_c.repairs import BUILTIN_VARIABLES
from nvshim.support.demangle import demangle
from nvshim.support.errors import Unsupported

# Functions that cicc calls without being asked to.
_IMPLICIT_CALLS = frozenset({"memset", "memcpy", "fdividef", "fdivide", "assume", "alloca"})
_STATEMENT = re.compile(r"[{};]\s*+(([\w$]++) [^;={}]*+)")
_GENERATED = re.compile(r"__cuda_local_var_|__T\d+$")


def refuse_shadowing(kept: list[Item], source: Preprocessed) -> None:
    type_words = BASIC_TYPES | TAGS | SPECIFIERS | {i.name for i in kept if i.kind is Kind.TYPEDEF}
    variables = BUILTIN_VARIABLES | {i.name for i in kept if i.kind is Kind.VARIABLE}
    variables |= {name for item in kept for name in item.enumerators}
    functions = _IMPLICIT_CALLS | {i.name for i in kept if i.kind is Kind.PROTOTYPE}
    for item in kept:
        if item.kind is not Kind.FUNCTION:
            continue
        earlier: dict[str, list[int]] = {}
        for name, position in _declarations(item, type_words):
            if (
                (name in variables and not _is_out_of_reach(name, item, kept, source))
                or (name in functions and _may_mean_function(item.code, name))
                or _read_before_set(item.code, name, position, earlier.get(name, []))
            ):
                where = demangle(item.name).partition("(")[0][:80]
                raise Unsupported(f"`{name}` in {where} hides another `{name}` in the lowered C")
            earlier.setdefault(name, []).append(position)


def _declarations(function: Item, type_words: frozenset[str]) -> Iterator[tuple[str, int]]:
    """The names that cicc left as written, each with the position where its scope starts."""
    head = function.head
    parameters = head[head.index(f"{function.name}(") + len(function.name) + 1 :]
    found = [(declared_name(text), len(head)) for text in _split_parameters(parameters)]
    for match in _STATEMENT.finditer(function.code, len(head)):
        if match[2] in type_words and "__cuda_local_var_" not in match[1]:
            found.append((declared_name(match[1]), match.end()))
    return ((name, at) for name, at in found if name and not _GENERATED.match(name))


def _split_parameters(text: str) -> Iterator[str]:
    if "(" not in text:
        yield from text.partition(")")[0].split(",")
        return
    depth = start = 0
    for mark in re.finditer(r"[(),]", text):
        if depth == 0 and mark[0] != "(":
            yield text[start : mark.start()]
            start = mark.end()
            if mark[0] == ")":
                return
        else:
            depth += (mark[0] == "(") - (mark[0] == ")")


def _is_out_of_reach(name: str, function: Item, kept: list[Item], source: Preprocessed) -> bool:
    """Whether `name` is dynamic shared memory declared only inside other functions."""
    if not any(item.name == name and item.words >= {"extern", "__shared__"} for item in kept):
        return False
    spelt = re.escape(name)
    if re.search(rf"::\s*{spelt}\b", source.text):
        return False
    declarations = source.lines_matching(re.compile(rf"extern\b[^;{{]*\b{spelt}\s*\["))
    covered = set[tuple[str, int]]()
    for item in kept:
        if item.kind is Kind.FUNCTION and name in item.words:
            last = max(line for file, line, _ in item.lines() if file == item.file)
            inside = {(f, n) for f, n in declarations if f == item.file and item.line <= n <= last}
            if inside and (item.file, item.line) == (function.file, function.line):
                return False
            covered |= inside
    return covered == declarations


def _may_mean_function(code: str, name: str) -> bool:
    """Calling a local that is no function pointer is a loud error, but not so its other uses."""
    spelt = re.escape(name)
    is_pointer = re.search(rf"\(\*[\w ]*\b{spelt}\)|\*\)\(?&?{spelt}\b|\)\)\(?&?{spelt}\b", code)
    return bool(is_pointer or re.search(rf"(?<![\w.>]){spelt}\(", code))


def _read_before_set(code: str, name: str, position: int, earlier: list[int]) -> bool:
    """Whether a hoisted declaration may capture a use that belongs to an enclosing variable."""
    if not earlier:
        return False
    use = re.compile(rf"(?<![\w.$])(?<!->){re.escape(name)}(?![\w$])").search(code, position)
    if not use:
        return False
    starts_statement = code[position : use.start()].rstrip()[-1:] in (";", "{", "}")
    if starts_statement and code.startswith(" = ", use.end()):
        return False
    return any(_still_in_scope(code[start:position]) for start in earlier)


def _still_in_scope(between: str) -> bool:
    depth = 0
    for brace in re.findall(r"[{}]", between):
        depth += 1 if brace == "{" else -1
        if depth < 0:
            return False
    return True
