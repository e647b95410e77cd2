"""Declarations of variables, parameters and registers, and their initialisers."""

import json
import math
import re
from dataclasses import dataclass, field, replace
from functools import cached_property

from nvshim.formats.ptx.operands import Constant, Integer, constant, integer_constant, reference
from nvshim.formats.ptx.tokens import Excerpt, Tokens, is_name

SPACES = frozenset({".reg", ".global", ".const", ".shared", ".local", ".param"})
OPAQUE_TYPES = frozenset({"texref", "samplerref", "surfref"})
TYPE_BITS = {
    **{f"{kind}{bits}": bits for kind in "bsu" for bits in (8, 16, 32, 64)},
    **{"f16": 16, "bf16": 16, "f16x2": 32, "bf16x2": 32, "f32": 32, "f64": 64},
    **{"b128": 128, "pred": 1},
    **dict.fromkeys(OPAQUE_TYPES, 64),
}
# Most parameters that a compiler writes, which are read in one step.
_PLAIN_PARAMETER = re.compile(
    r"\.param \.([bsuf](?:32|64)) (?:\.ptr \.align (1) )?([A-Za-z_][\w$]*)(?=\s*[,)])", re.ASCII
)
_DIGITS = re.compile(r"[0-9, \n]*+")


@dataclass(frozen=True)
class Pointer:
    """The address of a symbol, in an initialiser."""

    symbol: str
    offset: int
    generic: bool
    byte: int | None = None  # only this byte of it, as in 0xFF00(symbol)


Initial = Constant | Pointer | tuple["Initial", ...]


@dataclass(frozen=True)
class Variable:
    """Spaces, types and linkages are spelled without their dot."""

    name: str
    space: str
    type: str
    line: int
    linkage: str = ""  # "visible", "extern", "weak", "common", or empty for internal
    lanes: int = 1
    dimensions: tuple[int, ...] = ()  # 0 for `[]`
    count: int | None = None  # the 8 of `%r<8>`
    declared_align: int | None = None
    managed: bool = False
    pointee_space: str | None = None  # from `.ptr`, which alone means "generic"
    written_initializer: Initial | Excerpt | None = field(default=None, repr=False)

    @property
    def element_size(self) -> int:
        return (TYPE_BITS[self.type] + 7) // 8 * self.lanes

    @property
    def align(self) -> int:
        return self.declared_align or self.element_size

    @property
    def shape(self) -> tuple[int, ...]:
        """The dimensions, with an open one completed from the initialiser."""
        if self.dimensions[:1] == (0,) and isinstance(self.initializer, tuple):
            return (len(self.initializer), *self.dimensions[1:])
        return self.dimensions

    @property
    def size(self) -> int:
        return self.element_size * math.prod(self.shape)

    @cached_property
    def data(self) -> bytes | None:
        """The contents of an array of bytes, if they are written as plain numbers."""
        written = self.written_initializer
        is_flat = self.element_size == 1 and len(self.dimensions) == 1
        if not (is_flat and isinstance(written, Excerpt) and _DIGITS.fullmatch(written.text)):
            return None
        try:
            data = bytes(json.loads(f"[{written.text}]"))  # far quicker than `split` and `int`
        except ValueError:
            return None
        return data.ljust(self.size, b"\0") if len(data) <= self.size else None

    @cached_property
    def initializer(self) -> Initial | None:
        if not isinstance(self.written_initializer, Excerpt):
            return self.written_initializer
        tokens = Tokens(self.written_initializer)
        items = tokens.separated(_initial) if tokens.current else ()
        if tokens.current:
            raise tokens.expected("',' or '}'")
        return items


def declaration(tokens: Tokens, linkage: str = "") -> list[Variable]:
    """One statement, which may declare several names."""
    common = _specifiers(tokens, linkage)
    variables = tokens.separated(lambda _: _declarator(tokens, common))
    tokens.expect(";")
    return list(variables)


def parameters(tokens: Tokens) -> tuple[Variable, ...]:
    """A parenthesised list, which may be left out."""
    if tokens.current != "(":
        return ()
    return tokens.enclosed("()", _parameter)


def _parameter(tokens: Tokens) -> Variable:
    line = tokens.line
    if plain := tokens.take_match(_PLAIN_PARAMETER):
        type_, pointee_align, name = plain.groups()
        space = "generic" if pointee_align else None
        return Variable(name, "param", type_, line, pointee_space=space)
    return _declarator(tokens, _specifiers(tokens, ""))


def _specifiers(tokens: Tokens, linkage: str) -> Variable:
    if tokens.current not in SPACES:
        raise tokens.expected("a state space such as .param")
    line = tokens.line
    result = Variable("", tokens.take()[1:], "", line, linkage)
    while tokens.current.startswith("."):
        result = _specifier(tokens, result)
    if not result.type:
        raise tokens.expected("a type")
    return result


def _specifier(tokens: Tokens, variable: Variable) -> Variable:
    word = tokens.current[1:]
    if word in TYPE_BITS and not variable.type:
        return replace(variable, type=tokens.take()[1:])
    if word in ("v2", "v4", "v8"):
        return replace(variable, lanes=int(tokens.take()[2:]))
    if tokens.accept(".align"):
        return replace(variable, declared_align=_alignment(tokens))
    if tokens.accept(".ptr"):
        space = tokens.take()[1:] if tokens.current in SPACES else "generic"
        if tokens.accept(".align"):
            _alignment(tokens)  # a promise that no reader needs
        return replace(variable, pointee_space=space)
    if tokens.accept(".attribute"):
        for token in ("(", ".managed", ")"):
            tokens.expect(token)
        return replace(variable, managed=True)
    raise tokens.expected("a name" if variable.type else "a type")


def _alignment(tokens: Tokens) -> int:
    value = tokens.integer()
    if value.bit_count() != 1 or value > 2**31:
        raise tokens.error(f"the alignment {value} is not a power of two below 2^32")
    return value


def _declarator(tokens: Tokens, common: Variable) -> Variable:
    name, count, dimensions = tokens.name(), None, []
    if tokens.accept("<"):
        count = tokens.integer()
        tokens.expect(">")
    while tokens.accept("["):
        dimensions.append(0 if tokens.current == "]" else integer_constant(tokens))
        if dimensions[-1] < 0:
            raise tokens.error(f"{name} has a negative size")
        tokens.expect("]")
    initializer: Initial | Excerpt | None = None
    if tokens.accept("="):
        initializer = tokens.skip_braces() if tokens.current == "{" else _initial(tokens)
    return replace(
        common,
        name=name,
        count=count,
        dimensions=tuple(dimensions),
        written_initializer=initializer,
    )


def _initial(tokens: Tokens) -> Initial:
    if tokens.current == "{":
        return tokens.enclosed("{}", _initial)
    if is_name(tokens.current) and tokens.current != "WARP_SZ":
        return _pointer(tokens)
    value = constant(tokens)
    return _masked(tokens, value) if tokens.current == "(" else value


def _pointer(tokens: Tokens) -> Pointer:
    if not tokens.accept("generic"):
        name = reference(tokens)
        return Pointer(name.text, name.offset, generic=False)
    tokens.expect("(")
    name = reference(tokens)
    tokens.expect(")")
    offset = integer_constant(tokens) if tokens.current in ("+", "-") else 0
    return Pointer(name.text, name.offset + offset, generic=True)


def _masked(tokens: Tokens, mask: Constant) -> Integer | Pointer:
    masks = [0xFF << 8 * byte for byte in range(8)]
    if not isinstance(mask, Integer) or mask.value not in masks:
        raise tokens.error("a mask selects one whole byte")
    byte = masks.index(mask.value)
    match tokens.enclosed("()", _initial):
        case (Integer(value),):
            return Integer(value >> 8 * byte & 0xFF)
        case (Pointer() as pointer,):
            return replace(pointer, byte=byte)
    raise tokens.error("a mask applies to one integer or address")
