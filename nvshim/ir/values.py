"""Typed operands, and the attribute lists of parameters, calls and functions."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from struct import unpack
from typing import NamedTuple

from nvshim.ir import reader
from nvshim.ir.syntax import quote, split_list, unquote, words
from nvshim.ir.types import Type, parse_type, read_type

_ATTRIBUTE = re.compile(r'("[^"]*"|[\w#]+)(?:\((.*)\)|[= ](.*))?')
_EXPRESSIONS = frozenset(
    {"getelementptr", "addrspacecast", "bitcast", "ptrtoint", "ptrtoaddr", "inttoptr", "trunc"}
    | {"add", "sub", "xor", "splat", "extractelement", "insertelement", "shufflevector"}
)


class Value(NamedTuple):
    """An operand: a local, a global or a constant, with its type."""

    type: Type
    text: str  # such as "%x", "@table" or "42"
    attributes: str = ""  # those of a call's argument

    @property
    def integer(self) -> int | None:
        """The number, if this is an integer constant."""
        return int(self.text) if self.text.lstrip("-").isdigit() else None

    @property
    def real(self) -> float | None:
        """The number, if this is a `float` or `double` constant."""
        if self.type.text not in ("float", "double") or self.text[0] not in "-0123456789":
            return None
        is_bits = self.text.startswith("0x")  # of a double, even for a float
        return float(unpack(">d", int(self.text, 16).to_bytes(8))[0] if is_bits else self.text)

    @property
    def is_local(self) -> bool:
        """Whether it is a parameter or the result of an instruction."""
        return self.text[0] == "%"

    @property
    def expression(self) -> str | None:
        """The opcode, if this is a constant expression."""
        return opcode if (opcode := self.text.partition(" ")[0]) in _EXPRESSIONS else None

    @property
    def elements(self) -> "list[Value] | None":
        """Those of a constant vector that lists them."""
        return list(map(parse_value, split_list(self.text[1:-1]))) if self.text[0] == "<" else None

    def spaces(self) -> set[int]:
        """The address spaces of the pointers within a constant."""
        return reader.spaces(self.text)

    def cast(self, opcode: str, type_: Type) -> "Value":
        """A constant, cast as a constant expression."""
        return Value(type_, f"{opcode} ({self.bare} to {type_})")

    @property
    def alignment(self) -> int:
        """What a call says of this argument."""
        return int(Attributes(self.attributes).get("align") or 1)

    @property
    def bare(self) -> "Value":
        """Without a call's attributes."""
        return Value(self.type, self.text)

    def aligned(self, alignment: int) -> "Value":
        attributes = Attributes(self.attributes)
        attributes.add(f"align {alignment}")
        return self._replace(attributes=str(attributes))

    def named(self, text: str) -> "Value":
        """Another value in its place."""
        return self._replace(text=text)

    def __str__(self) -> str:
        head = f"{self.type.text} {self.attributes}" if self.attributes else self.type.text
        return f"{head} {self.text}"


def byte_array(data: bytes) -> Value:
    return Value(parse_type(f"[{len(data)} x i8]"), "c" + quote(data))


def parse_cast(text: str) -> tuple[Value, Type]:
    """What a constant cast converts, and to which type."""
    operand, _, type_ = text[text.index("(") + 1 : -1].rpartition(" to ")
    return parse_value(operand), parse_type(type_)


def value_end(parts: list[str], at: int) -> int:
    """The index after the untyped value that starts at a word."""
    if parts[at] in _EXPRESSIONS:
        while parts[at][0] != "(":
            at += 1
    return at + 1


def parse_value(text: str) -> Value:
    """A type, any attributes, then a value: `ptr noundef align 4 %p`."""
    parts = words(text)
    type_, start = read_type(parts, 0)
    at = start
    while type_.text != "metadata" and at < len(parts) - 1 and parts[at] not in _EXPRESSIONS:
        at += 1
    return Value(type_, " ".join(parts[at:]), " ".join(parts[start:at]))


class Attributes:
    """An editable attribute list. Names are unquoted: `noinline`, `align`, `nvvm.maxntid`."""

    def __init__(self, text: str = "") -> None:
        self._texts = dict(_named_attributes(text))

    def add(self, text: str) -> None:
        """Add attributes written as in IR. Each replaces any of the same name."""
        self._texts.update(_named_attributes(text))

    def set_string(self, name: str, value: str) -> None:
        """Set the string attribute `"name"="value"`."""
        self._texts[name] = f"{quote(name)}={quote(value)}"

    def get(self, name: str) -> str | None:
        """The argument: "4" for `align 4`, "%S" for `byval(%S)`, "" if it takes none."""
        return _split_attribute(self._texts[name])[1] if name in self._texts else None

    def discard(self, *names: str) -> None:
        for name in names:
            self._texts.pop(name, None)

    def __contains__(self, name: str) -> bool:
        return name in self._texts

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._texts))

    def __str__(self) -> str:
        return " ".join(self._texts.values())


@cache  # a module has few distinct lists, and is read many times
def _named_attributes(text: str) -> tuple[tuple[str, str], ...]:
    parts = iter(words(text))
    attributes = [f"align {next(parts)}" if part == "align" else part for part in parts]
    return tuple((_split_attribute(each)[0], each) for each in attributes)


@cache
def _split_attribute(text: str) -> tuple[str, str]:
    match = _ATTRIBUTE.fullmatch(text)
    if not match:
        raise ValueError(f"not an LLVM attribute: {text}")
    return unquote(match[1]), unquote(match[2] or match[3] or "")


class AttributeGroups:
    """A module's `attributes #N = { ... }` lines."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._next = 0

    def define(self, name: str, text: str) -> None:
        self.texts[name] = text
        self._names[text] = name
        self._next = max(self._next, int(name[1:]) + 1)

    def expand(self, parts: Sequence[str]) -> Attributes:
        return Attributes(" ".join(map(self.texts.get, parts, parts)))

    def name(self, attributes: Attributes) -> str:
        """The `#N` of a group with these attributes, or "" for an empty list."""
        text = str(attributes)
        if text and text not in self._names:
            self.define(f"#{self._next}", text)
        return self._names[text] if text else ""
