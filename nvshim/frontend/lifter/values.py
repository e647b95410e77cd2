"""IR values, and the IR spelling of PTX's types, spaces and constants."""

import math
import struct
from typing import NamedTuple

from nvshim.formats.ptx.operands import Integer, Real
from nvshim.formats.ptx.variables import TYPE_BITS
from nvshim.ir.syntax import quote

ADDRESS_SPACES = {"generic": 0, "global": 1, "shared": 3, "const": 4, "local": 5, "cluster": 7}

_FLOATS = {"f16": "half", "f16x2": "<2 x half>", "f32": "float", "f64": "double"}
IR_TYPES = {name: _FLOATS.get(name, f"i{bits}") for name, bits in TYPE_BITS.items()}
BITS = {ir_type: TYPE_BITS[name] for name, ir_type in IR_TYPES.items()}


class Value(NamedTuple):
    type: str
    text: str

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


class Malformed(Exception):
    """The instruction at hand is not valid PTX. Whoever catches this knows the line."""


class NotNative(Exception):
    """The instruction at hand has no exact IR form after all, and stays assembly."""


def pointer_type(space: str) -> str:
    number = ADDRESS_SPACES[space]
    return f"ptr addrspace({number})" if number else "ptr"


def integer(bits: int, value: int) -> Value:
    if bits == 1:
        return Value("i1", "true" if value else "false")
    half = 1 << bits - 1
    return Value(f"i{bits}", str((value + half) % (2 * half) - half))


def real(number: Real) -> Value:
    ir_type = "float" if number.width == 32 else "double"
    if math.isnan(number.value):  # Python's floats would lose the payload
        return Value(ir_type, f"bitcast ({integer(number.width, number.bits)} to {ir_type})")
    return Value(ir_type, f"0x{Real.of(number.value).bits:016X}")


def with_width(number: Real, width: int) -> Real:
    if number.width == width:
        return number
    if width == 64:
        return Real.of(number.value)
    try:
        data = struct.pack("<f", number.value)
    except OverflowError:
        data = struct.pack("<f", math.copysign(math.inf, number.value))
    return Real(int.from_bytes(data, "little"), 32)


def literal(constant: Integer | Real, ir_type: str) -> Value:
    """A constant of the size of `ir_type`. Odd pairings are left for ptxas to interpret."""
    if isinstance(constant, Integer):
        if ir_type.startswith("i") and BITS[ir_type] <= 64:
            return integer(BITS[ir_type], constant.value)
    elif ir_type == "float":
        return real(with_width(constant, 32))
    elif BITS[ir_type] == constant.width:
        return real(constant)
    raise NotNative


def global_name(name: str) -> str:
    return "@" + (quote(name) if name.startswith("%") else name)


def local_name(hint: str, number: int) -> str:
    """LLVM cuts long local names short, so only the end of the hint is kept."""
    return f"{hint[-24:].lstrip('%$0123456789')}.{number}"
