"""Cuts up text laid out as LLVM prints it: an item on a line, and "}" alone after a function."""

import re
from collections.abc import Iterable, Iterator

_LABEL = re.compile(r'([-\w$.]+|"[^"]*"):')
_SYMBOL = re.compile(r'@(?:[-\w$.]+|"[^"]*")|"[^"]*"')
_POINTER = re.compile(r'ptr addrspace\((\d+)\)|"[^"]*"')
_CONSTANT_CAST = re.compile(r'(addrspacecast|ptrtoint) \(?ptr(?: addrspace\((\d+)\))?|"[^"]*"')


def items(text: str) -> tuple[list[str], list[tuple[str, str | None, list[str]]]]:
    """The lines outside functions; and each function's header, body and the comments above it."""
    lines, others = text.split("\n"), []
    functions: list[tuple[str, str | None, list[str]]] = []
    comments: list[str] = []
    at = 0
    while at < len(lines):
        line = lines[at]
        at += 1
        if line.startswith(";"):
            comments += [] if line.startswith(("; Function Attrs", "; ModuleID")) else [line]
            continue
        if line.startswith("define "):
            end = lines.index("}", at)
            functions.append((line, "\n".join([*lines[at:end], ""]), comments))
            at = end + 1
        elif line.startswith("declare "):
            functions.append((line, None, comments))
        elif line.strip():
            others.append(line)
        comments = []
    return others, functions


def blocks(body: str, label: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Each label with its instructions and their debug records. The entry's may be unwritten."""
    found: list[tuple[str, str]] = []
    records, lines = "", iter(body.split("\n"))
    for line in lines:
        text = line.strip()
        if not text or text[0] == ";":
            continue
        if text[0] == "#":
            records += line + "\n"
        elif line[0] != " " and (next_label := _LABEL.match(text)):
            if found:
                yield label, found
            label, found = "%" + next_label[1], []
        else:
            if text[-1] == "[":  # a switch goes on to the line with its "]"
                while "]" not in (line := next(lines)).rpartition('"')[2]:
                    text += "\n" + line
                text += "\n" + line
            found.append((text, records))
            records = ""
    if found:
        yield label, found


def symbols(text: str) -> set[str]:
    """The functions and variables that a body or a constant names, as "@name"."""
    return {each for each in _SYMBOL.findall(text) if each[0] == "@"}


def names_space(text: str, address_spaces: Iterable[int]) -> bool:
    wanted = {str(int(each)) for each in address_spaces if f"addrspace({int(each)})" in text}
    return bool(wanted) and any(each[1] in wanted for each in _POINTER.finditer(text))


def casts(text: str) -> set[tuple[str, int]]:
    """Each kind of cast of a pointer, in instructions or constants, with the space cast from."""
    return {(kind, int(space or 0)) for kind, space in _CONSTANT_CAST.findall(text) if kind}
