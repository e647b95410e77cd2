"""Operands whose names have been looked up."""

from collections.abc import Iterator
from dataclasses import dataclass

from nvshim.formats.ptx import Function, Prototype, Variable
from nvshim.formats.ptx.operands import Integer, Real
from nvshim.frontend.lifter.values import Value


@dataclass(frozen=True, eq=False, slots=True)
class Register:
    name: str
    type: str  # in IR, as declared
    bits: int


@dataclass(frozen=True, eq=False)
class Storage:
    """A variable or parameter in memory. `pointer` is generic for locals and parameters."""

    variable: Variable
    pointer: Value


@dataclass(frozen=True, slots=True)
class Symbol:
    storage: Storage
    offset: int = 0


@dataclass(frozen=True, eq=False)
class Target:
    """A label."""

    name: str


@dataclass(frozen=True)
class Table:
    """The labels or functions that an indirect branch or call may reach."""

    entries: tuple["Operand", ...]


@dataclass(frozen=True, slots=True)
class Verbatim:
    """A special register, a texture reference or the sink `_`: the name is its meaning."""

    text: str


@dataclass(frozen=True, slots=True)
class Modified:
    """A register with a sign before it, or a byte selector or an offset after it."""

    before: str
    register: Register
    after: str = ""


@dataclass(frozen=True, slots=True)
class Memory:
    base: "Operand"
    offset: int
    rest: tuple["Operand", ...]


@dataclass(frozen=True, slots=True)
class Bundle:
    kind: str  # "{}", "()" or "|"
    items: tuple["Operand", ...]


Named = Register | Symbol | Function | Prototype | Target | Table | Verbatim
Operand = Named | Modified | Memory | Bundle | Integer | Real

SINK = Verbatim("_")


def registers(operand: Operand) -> Iterator[Register]:
    """The registers that an instruction could write through this operand."""
    if isinstance(operand, Register):
        yield operand
    elif isinstance(operand, Modified):
        yield operand.register
    elif isinstance(operand, Bundle):
        for item in operand.items:
            yield from registers(item)
