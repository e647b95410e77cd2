"""Splits nvcc's lowered C into its top-level items, in one linear pass."""

import re
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from nvshim.support import graph
from nvshim.support.errors import Unsupported

LITERAL = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"' + r"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'"
LINE_MARKER = re.compile(r'^# (\d+)(?: "(.*)")?[ \d]*$', re.MULTILINE)

BASIC_TYPES = frozenset(
    {"void", "char", "short", "int", "long", "signed", "unsigned", "float", "double"}
)
TAGS = frozenset({"struct", "union", "enum"})
SPECIFIERS = frozenset(
    {
        *("const", "volatile", "__restrict__", "static", "extern", "typedef", "register", "auto"),
        *(
            "__inline__",
            "__noinline__",
            "__global__",
            "__device__",
            "__shared__",
            "__constant__",
            "__managed__",
        ),
        *("__var_used__", "__device_builtin__", "__val_param", "__extension__", "_Complex"),
    }
)

# Each alternative starts with a plain character, which lets `re` skip quickly to the next one.
_BOUNDARY = re.compile(rf"\{{|\}}|;|\n#[^\n]*|{LITERAL}")
_BLANK = re.compile(r"\s*+")
_BRACE = re.compile(rf"\{{|\}}|{LITERAL}")
_NOT_CODE = re.compile(rf"\n#[^\n]*|{LITERAL}")
_PUNCTUATION_TO_SPACE = {ord(mark): " " for mark in string.punctuation if mark not in "_$"}
PARENTHESES = r"\((?:[^()]++|\((?:[^()]++|\((?:[^()]++|\([^()]*\))*\))*\))*\)"
_END = r"(?![\w$])"
# Atomic groups, since Python before 3.11.5 matches `(?:...)*+` wrongly.
_FILLER = (
    rf"(?>(?:[\s*(]|#[^\n]*|__(?:attribute__|_device__|launch_bounds__)\s*{PARENTHESES}"
    rf"|(?:{'|'.join(sorted(SPECIFIERS))}){_END})*)"
)
_TYPE = (
    rf"(?>(?:{'|'.join(sorted(TAGS))}) [\w$]++|typeof{PARENTHESES}"
    rf"|(?:(?:{'|'.join(sorted(BASIC_TYPES))}){_END}{_FILLER})+|[\w$]++)"
)
_DECLARATION = re.compile(rf"{_FILLER}{_TYPE}{_FILLER}([\w$]+)")
# Statements that do nothing, and unused variables whose type cicc never prints.
_NOISE = re.compile(r';|__asm__\("\.align|static +__device__ +__var_used__ (?:const )?__T\d+ ')
_TAG_ALONE = re.compile(r"\s*(?:struct|union|enum)\s+([\w$]+)\s*([{;])")


class Kind(Enum):
    TAG = auto()  # a struct, union or enum, or its forward declaration
    TYPEDEF = auto()
    VARIABLE = auto()
    PROTOTYPE = auto()
    FUNCTION = auto()


@dataclass(frozen=True)
class Item:
    kind: Kind
    name: str
    text: str
    file: str  # as the line marker spells it, escapes included
    line: int
    pack: str = ""  # the `#pragma pack` in force

    @cached_property
    def code(self) -> str:
        """The text without line markers, pragmas and the contents of literals."""
        is_plain = "#" not in self.text and '"' not in self.text and "'" not in self.text
        return self.text if is_plain else _NOT_CODE.sub(" ", self.text)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(self.code.translate(_PUNCTUATION_TO_SPACE).split())

    @property
    def head(self) -> str:
        """The code before the body or initialiser."""
        return self.code.partition("{")[0].partition("=")[0]

    @cached_property
    def is_record(self) -> bool:
        return self.kind is Kind.TAG and "{" in self.text and not self.text.startswith("enum")

    @property
    def enumerators(self) -> list[str]:
        is_enum = self.kind is Kind.TAG and self.text.startswith("enum")
        return re.findall(r"[{,]\s*([\w$]+)", self.code) if is_enum else []

    def emptied(self) -> "Item":
        """A function without its statements."""
        is_defined = self.kind is Kind.FUNCTION
        return replace(self, text=self.text.partition("{")[0] + "{}") if is_defined else self

    def lines(self) -> Iterator[tuple[str, int, str]]:
        """Each line of the text, after the source file and line that it stands for."""
        file, number = self.file, self.line
        for text in self.text.split("\n"):
            if marker := LINE_MARKER.match(text):
                file, number = marker[2] or file, int(marker[1])
            else:
                yield file, number, text
                number += 1


def read_items(text: str) -> list[Item]:
    items = []
    file, line, pack = "", 1, ""
    start = position = 0
    text = "\n" + text
    while boundary := _BOUNDARY.search(text, position):
        token, position = boundary[0], boundary.end()
        if token[0] == "\n":
            if not _BLANK.fullmatch(text, start, boundary.start()):
                continue
            start = position
            if marker := LINE_MARKER.match(token[1:]):
                file, line = marker[2] or file, int(marker[1])
            elif token.startswith("\n#pragma pack"):
                pack = "" if token.endswith("()") else token[1:]
            elif not token.startswith(("\n#if !defined(__CUDABE__)", "\n#endif", "\n#include")):
                raise Unsupported(f"the lowered C has an unknown directive: {token[1:60]}")
        elif token in "{;":
            is_function = _opens_function(text[start:position])
            if token == "{":
                position = _closing_brace(text, position)
            if token == ";" or is_function:
                body = text[start:position].strip()
                if not _NOISE.match(body):
                    items.append(Item(*_classify(body, is_function), body, file, line, pack))
                start = position
    if text[start:].strip():
        raise Unsupported("the lowered C ends in the middle of a declaration")
    return items


def _opens_function(head: str) -> bool:
    """One that returns a pointer to an array ends with the bounds: `int (*row(void))[4]{`."""
    return head.endswith(("){", "]{")) and " = " not in _NOT_CODE.sub("", head)


def _closing_brace(text: str, position: int) -> int:
    depth = 1
    for token in _BRACE.finditer(text, position):
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth:
            return token.end()
    raise Unsupported("the lowered C has unbalanced braces")


def _classify(text: str, is_function: bool) -> tuple[Kind, str]:
    if tag := _TAG_ALONE.match(text):
        return Kind.TAG, tag[1]
    declaration = _DECLARATION.match(text)
    if not declaration:
        raise Unsupported(
            f"the lowered C has an unknown declaration: {' '.join(text.split())[:60]}"
        )
    name = declaration[1]
    if is_function:
        return Kind.FUNCTION, name
    if text.startswith("typedef"):
        return Kind.TYPEDEF, name
    return (Kind.PROTOTYPE if text.startswith("(", declaration.end()) else Kind.VARIABLE), name


def declared_name(declaration: str) -> str | None:
    """The name that a C declaration introduces: the first word after its type."""
    match = _DECLARATION.match(declaration)
    return match[1] if match else None


def reachable(items: list[Item], roots: Iterable[str]) -> list[Item]:
    """The items that the roots need, in their own order."""
    by_name: dict[str, list[Item]] = {}
    for item in items:
        for name in (item.name, *item.enumerators):
            by_name.setdefault(name, []).append(item)
    names = set(by_name)

    def needs(name: str) -> list[str]:
        return [word for item in by_name[name] for word in item.words & names]

    kept = set(graph.reachable(names.intersection(roots), needs))
    return [item for item in items if item.name in kept]
