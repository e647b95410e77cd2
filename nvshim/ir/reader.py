"""Cuts up text laid out as LLVM prints it: an item on a line, and "}" alone after a function."""

import re
from collections.abc import Iterable, Iterator

from nvshim.ir import syntax
from nvshim.ir.types import Type, parse_type

_LABEL = re.compile(f"({syntax.NAME}):")
_HEAD = re.compile(rf"(?:(%{syntax.NAME}) = )?(?:(?:must|no)?tail )?(\w+)")
_SYMBOL = re.compile(rf'@{syntax.NAME}|"[^"]*"')
_POINTER = re.compile(r'ptr addrspace\((\d+)\)|"[^"]*"')
_INDIRECT_CALL = re.compile(rf"call [^@\n]* %{syntax.NAME}\(")


def items(text: str) -> tuple[list[str], list[tuple[str, str | None, list[str]]]]:
    """The lines outside functions; and each function's header, body and the comments above it."""
    text, others = text + "\n", []
    functions: list[tuple[str, str | None, list[str]]] = []
    comments: list[str] = []
    at = 0
    while (end := text.find("\n", at)) >= 0:
        line, at = text[at:end], end + 1
        if line.startswith(";"):
            comments += [] if line.startswith(("; Function Attrs", "; ModuleID")) else [line]
            continue
        if line.startswith("define "):
            end = text.index("\n}\n", end)
            functions.append((line, text[at : end + 1], comments))
            at = end + 3
        elif line.startswith("declare "):
            functions.append((line, None, comments))
        elif line.strip():
            others.append(line)
        comments = []
    return others, functions


def head(text: str) -> tuple[str | None, str]:
    """An instruction's result and opcode."""
    parts = text.split(" ", 3)  # for most, and far quicker than the pattern
    if len(parts) == 4 and parts[1] == "=" and '"' not in parts[0] and "tail" not in parts[2]:
        return parts[0], parts[2]
    if not (found := _HEAD.match(text)):
        raise ValueError(f"not an LLVM instruction: {text}")
    return found[1], found[2]


def blocks(body: str, label: str) -> Iterator[tuple[str, list[str]]]:
    """Each label with its instructions and debug records. The entry's may be unwritten."""
    found: list[str] = []
    lines = iter(body.split("\n"))
    for line in lines:
        if not (text := line.strip()) or text[0] == ";":
            continue
        if line[0] != " " and (next_label := _LABEL.match(text)):
            if found:
                yield label, found
            label, found = "%" + next_label[1], []
            continue
        if text[-1] == "[":  # a switch goes on to the line with its "]"
            while "]" not in (line := next(lines)).rpartition('"')[2]:
                text += "\n" + line
            text += "\n" + line
        found.append(text)
    if found:
        yield label, found


def symbols(text: str) -> set[str]:
    """The functions and variables that a body or a constant names, as "@name"."""
    return {each for each in _SYMBOL.findall(text) if each[0] == "@"}


def spaces(text: str) -> set[int]:
    """The address spaces that it names."""
    return {int(each) for each in _POINTER.findall(text) if each} if "addrspace(" in text else set()


def names_space(text: str, address_spaces: Iterable[int]) -> bool:
    wanted = {str(int(each)) for each in address_spaces if f"addrspace({int(each)})" in text}
    return bool(wanted) and any(each[1] in wanted for each in _POINTER.finditer(text))


def first_types(body: str, opcodes: Iterable[str]) -> set[Type]:
    """The first type in each instruction that has a result and one of these opcodes."""
    start = rf"\n +%{syntax.NAME} = (?:tail )?(?:{'|'.join(opcodes)})(?: [\w()]+)*?"
    found = set(re.findall(rf"{start} (?:({syntax.SCALAR_TYPE})|([%[<{{].*))", "\n" + body))
    return {parse_type(scalar or syntax.words(rest)[0]) for scalar, rest in found}


def constants(text: str, kinds: Iterable[str]) -> set[str]:
    """Each `null`, or constant expression such as `inttoptr (...)`, of these kinds."""
    marks = [" null" if kind == "null" else f"{kind} (" for kind in kinds]
    pattern = "|".join(['"[^"]*"', *(re.escape(mark) for mark in marks if mark in text)])
    starts = re.finditer(pattern, text) if "|" in pattern else ()
    return {
        "null" if each[0] == " null" else text[each.start() : syntax.closing(text, each.end())]
        for each in starts
        if each[0][0] != '"'
    }


def calls_indirectly(body: str) -> bool:
    return bool(_INDIRECT_CALL.search(body))


def labels(body: str) -> set[str]:
    return {"%" + each for each in re.findall(rf"\n({syntax.NAME}):", "\n" + body)}


def has_string(ir: str, string: str) -> bool:
    """Spares a module from being parsed for an attribute that it lacks."""
    return syntax.quote(string) in ir
