"""Integer arithmetic. It wraps, so nothing here has nsw or nuw."""

from nvshim.analysis.ptx_effects import Reach
from nvshim.formats.ptx.operands import Integer
from nvshim.frontend.lifter.assembly import CONSTRAINTS
from nvshim.frontend.lifter.builder import Builder
from nvshim.frontend.lifter.forms import INTEGER, Opcode, form, read
from nvshim.frontend.lifter.operands import Operand
from nvshim.frontend.lifter.values import Malformed, NotNative, Value, integer

_HIGH_HALVES = {"s16": "s", "u16": "us", "s32": "i", "u32": "ui", "s64": "ll", "u64": "ull"}


@form(rf"(?P<name>add|sub)\.{INTEGER}")
def _add(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand) -> None:
    b.write(d, b.binary(op["name"], *read(b, op, x, y)))


def _product(b: Builder, op: Opcode, x: Operand, y: Operand) -> Value:
    left, right = read(b, op, x, y)
    if op["part"] == "lo":
        return b.binary("mul", left, right)
    if op["part"] == "hi":
        return b.intrinsic(left.type, f"nvvm.mulhi.{_HIGH_HALVES[op['type']]}", left, right)
    if op["bits"] == "64":
        raise Malformed("a .wide product has operands of 16 or 32 bits")
    bits, signed = 2 * int(op["bits"]), op["sign"] == "s"
    return b.binary("mul", b.resize(left, bits, signed), b.resize(right, bits, signed))


@form(rf"mul\.(?P<part>lo|hi|wide)\.{INTEGER}")
def _multiply(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand) -> None:
    b.write(d, _product(b, op, x, y))


@form(rf"mad\.(?P<part>lo|hi|wide)\.{INTEGER}")
def _multiply_add(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand, z: Operand) -> None:
    product = _product(b, op, x, y)
    b.write(d, b.binary("add", product, b.read(z, product.type)))


@form(r"mul24\.lo\.(?P<type>[su]32)")
def _multiply_24(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand) -> None:
    b.write(d, b.intrinsic("i32", f"nvvm.mul24.{_HIGH_HALVES[op['type']]}", *read(b, op, x, y)))


@form(rf"(?P<name>div|rem)\.{INTEGER}")
def _divide(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand) -> None:
    dividend, divisor = read(b, op, x, y)
    if not isinstance(y, Integer):
        # PTX does not trap on a divisor of 0 or -1, where LLVM would assume the code unreachable.
        # An empty statement keeps LLVM from learning anything about the divisor, at no cost.
        hide = f'asm "", "={CONSTRAINTS[divisor.type]},0"'
        divisor = b.call(divisor.type, hide, divisor, attributes=Reach.REGISTERS.value)
    elif divisor.text in ("0", "-1"):
        raise NotNative
    b.write(d, b.binary(op["sign"] + op["name"], dividend, divisor))


@form(rf"(?P<name>min|max)\.{INTEGER}")
def _extreme(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand) -> None:
    left, right = read(b, op, x, y)
    b.write(d, b.intrinsic(left.type, f"{op['sign']}{op['name']}.{left.type}", left, right))


@form(r"abs\.(?P<type>s16|s32|s64)")
def _absolute(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    (value,) = read(b, op, x)
    b.write(d, b.intrinsic(value.type, f"abs.{value.type}", value, integer(1, False)))


@form(r"neg\.(?P<type>s16|s32|s64)")
def _negate(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    b.write(d, b.binary("sub", *read(b, op, Integer(0), x)))


@form(r"dp4a\.(?P<left>[su])32\.(?P<type>(?P<right>[su])32)")
def _dot_product(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand, z: Operand) -> None:
    name = f"nvvm.idp4a.{op['left']}.{op['right']}"
    b.write(d, b.intrinsic("i32", name, *read(b, op, x, y, z)))
