"""LLVM types, and their layout on 64-bit NVPTX."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, lru_cache

from nvshim.ir.syntax import identifier, split_list, unquote

_FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "fp128": 128}
_SEQUENCE = re.compile(r"[\[<](\d+) x (.*)[\]>]")
_POINTER = re.compile(r"ptr(?: addrspace\((\d+)\))?")


class AddressSpace(IntEnum):
    GENERIC = 0
    GLOBAL = 1
    SHARED = 3
    CONSTANT = 4
    LOCAL = 5
    TENSOR = 6
    SHARED_CLUSTER = 7
    PARAM = 101


@dataclass(frozen=True, eq=False)  # parse_type gives one object for each text
class Type:
    """A type. `kind` is integer, float, pointer, vector, array, struct, named or other."""

    text: str
    kind: str = "other"
    bits: int = 0  # of an integer, a float or a pointer
    count: int = 1  # of a vector or an array
    members: tuple["Type", ...] = ()  # the fields, or the element
    address_space: int = 0

    @property
    def scalar(self) -> "Type":
        """The element of a vector, or the type itself."""
        return self.members[0] if self.kind == "vector" else self

    @property
    def name(self) -> str:
        """Of a named type, such as "struct.float2"."""
        return unquote(self.text[1:]) if self.kind == "named" else ""

    def __str__(self) -> str:
        return self.text


@cache
def parse_type(text: str) -> Type:
    if text in _FLOAT_BITS:
        return Type(text, "float", _FLOAT_BITS[text])
    if text[0] == "i" and text[1:].isdigit():
        return Type(text, "integer", int(text[1:]))
    if match := _POINTER.fullmatch(text):
        space = int(match[1] or 0)
        bits = 32 if space == AddressSpace.TENSOR else 64
        return Type(text, "pointer", bits, address_space=space)
    if match := _SEQUENCE.fullmatch(text):
        kind = "array" if text[0] == "[" else "vector"
        return Type(text, kind, count=int(match[1]), members=(parse_type(match[2]),))
    if text.startswith(("{", "<{")):
        inside = text[1:-1] if text[0] == "{" else text[2:-2]
        return Type(text, "struct", members=tuple(map(parse_type, split_list(inside))))
    return Type(text, "named" if text[0] == "%" else "other")


@cache
def pointer_type(address_space: int) -> Type:
    return parse_type(f"ptr addrspace({int(address_space)})" if address_space else "ptr")


def read_type(parts: list[str], at: int) -> tuple[Type, int]:
    """The type that starts at a word, and the index of the word after it."""
    if at + 1 < len(parts) and parts[at + 1].startswith("addrspace("):
        return parse_type(f"{parts[at]} {parts[at + 1]}"), at + 2
    return parse_type(parts[at]), at + 1


@lru_cache(maxsize=1024)
def starts_type(word: str) -> bool:
    return (
        word[0] in "%[{<"
        or word in _FLOAT_BITS
        or word in ("ptr", "void", "token", "metadata", "label")
        or (word[0] == "i" and word[1:].isdigit())
    )


VOID, I1, I32, I64, PTR = map(parse_type, ("void", "i1", "i32", "i64", "ptr"))
GLOBAL = pointer_type(AddressSpace.GLOBAL)


@dataclass(frozen=True)
class Layout:
    size: int  # with tail padding: the stride in an array
    alignment: int
    offsets: tuple[int, ...] = ()  # of a struct's fields


class TypeTable:
    """A module's named types, and the layout of any type."""

    def __init__(self) -> None:
        self.definitions: dict[str, str] = {}  # such as "%struct.S": "{ i32, float }"
        self._layouts: dict[Type, Layout] = {}

    def define(self, name: str, body: str) -> Type:
        self.definitions[name] = body
        self._layouts.clear()
        return parse_type(name)

    def add(self, name: str, body: str) -> Type:
        return self.define(identifier("%", name), body)

    def resolve(self, type_: Type) -> Type:
        """The body of a named type, or the type itself."""
        return parse_type(self.definitions[type_.text]) if type_.kind == "named" else type_

    def steps(self, indexed: Type, indices: Iterable[int | None]) -> Iterator[tuple[int, int]]:
        """For each index of a `getelementptr`: the bytes for each unit of it, and those of a field.

        An index that is no constant is given as None.
        """
        for at, index in enumerate(indices):
            if at and (aggregate := self.resolve(indexed)).kind == "struct":
                yield 0, self.layout(indexed).offsets[index or 0]
                indexed = aggregate.members[index or 0]
            else:
                indexed = aggregate.members[0] if at else indexed
                yield self.layout(indexed).size, 0

    def store_size(self, type_: Type) -> int:
        """The bytes that a load or a store touches: 12 for `<3 x float>`, whose size is 16."""
        if type_.scalar.bits:
            return (type_.scalar.bits * type_.count + 7) // 8
        return self.layout(type_).size

    def layout(self, type_: Type) -> Layout:
        if type_ not in self._layouts:
            self._layouts[type_] = self._lay_out(self.resolve(type_))
        return self._layouts[type_]

    def _lay_out(self, type_: Type) -> Layout:
        if type_.kind == "array":
            element = self.layout(type_.members[0])
            return Layout(element.size * type_.count, element.alignment)
        if type_.kind == "struct":
            return self._lay_out_struct(type_)
        if not type_.scalar.bits:
            return Layout(0, 1)
        size = 1 << (self.store_size(type_) - 1).bit_length()
        return Layout(size, size)

    def _lay_out_struct(self, type_: Type) -> Layout:
        packed = type_.text.startswith("<")
        offsets = []
        end, alignment = 0, 1
        for member in map(self.layout, type_.members):
            if not packed:
                end += -end % member.alignment
                alignment = max(alignment, member.alignment)
            offsets.append(end)
            end += member.size
        return Layout(end + -end % alignment, alignment, tuple(offsets))
