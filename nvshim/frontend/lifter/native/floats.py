"""Floating-point arithmetic.

LLVM's instructions stand for what PTX lets the assembler fuse, or for what is correctly rounded
and cannot be fused. An explicit rounding mode forbids fusion, so it takes an intrinsic. Plain
instructions flush subnormals as the whole function does; one that differs must not use them.
"""

from nvshim.formats.ptx.operands import Real
from nvshim.frontend.lifter.builder import Builder
from nvshim.frontend.lifter.forms import FTZ, Opcode, form, read
from nvshim.frontend.lifter.operands import Operand
from nvshim.frontend.lifter.values import Malformed, NotNative, Value, real

FLOAT = r"\.(?P<type>f32|f64)"
_ANY = r"\.(?P<type>f16|f16x2|f32|f64)"
_ROUNDING = r"\.(?P<rounding>r[nzmp])"
_SUFFIXES = {"f16": "f16", "f16x2": "v2f16", "f32": "f32", "f64": "f64"}
_UNIT_FACTORS = frozenset(real(Real.of(value)).text for value in (1.0, -1.0))
_NEUTRAL_TERM = real(Real.of(-0.0)).text


def has_ambient_flush(b: Builder, op: Opcode) -> bool:
    """Whether LLVM's plain instruction treats subnormals as this one does."""
    if op["type"] == "f64":
        return not op["ftz"]
    if op["type"] == "f32":
        return bool(op["ftz"]) == b.ftz
    return not op["ftz"] and not b.ftz  # In that mode the back end flushes halves as well.


def _read_plain(b: Builder, op: Opcode, *operands: Operand) -> list[Value]:
    if not has_ambient_flush(b, op):
        raise NotNative
    return read(b, op, *operands)


def _generic(b: Builder, op: Opcode, name: str, *values: Value) -> Value:
    return b.intrinsic(values[0].type, f"{name}.{_SUFFIXES[op['type']]}", *values)


def _rounded(b: Builder, op: Opcode, name: str, *values: Value) -> Value:
    if op["type"].startswith("f16"):
        raise NotNative
    if op["type"] == "f64" and op["ftz"]:
        raise Malformed(f"{name}.f64 cannot take .ftz")
    suffix = "f" if op["type"] == "f32" else "d"
    return b.intrinsic(values[0].type, f"nvvm.{name}.{op['rounding']}{op['ftz']}.{suffix}", *values)


@form(rf"(?P<name>add|sub|mul){FTZ}{_ANY}")
def _fusable(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand) -> None:
    b.write(d, b.binary(f"f{op['name']} contract", *_read_plain(b, op, x, y)))


@form(rf"(?P<name>add|sub|mul){_ROUNDING}{FTZ}{FLOAT}")
def _unfusable(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand) -> None:
    left, right = read(b, op, x, y)
    if op["name"] == "sub":
        if op["type"] == "f64" or (b.ftz and not op["ftz"]):
            raise NotNative  # A negation would change the sign of a NaN, or flush.
        right = b.emit(right.type, f"fneg {right}")
    b.write(d, _rounded(b, op, "mul" if op["name"] == "mul" else "add", left, right))


@form(rf"(?:fma|mad){_ROUNDING}{FTZ}{_ANY}")
def _fused(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand, z: Operand) -> None:
    values = read(b, op, x, y, z)
    *factors, term = (value.text for value in values)
    if op["rounding"] == "rn" and (term == _NEUTRAL_TERM or _UNIT_FACTORS.intersection(factors)):
        raise NotNative  # LLVM would reduce it to a product or a sum, and then fuse that anew.
    if op["rounding"] == "rn" and has_ambient_flush(b, op):
        b.write(d, _generic(b, op, "fma", *values))
    else:
        b.write(d, _rounded(b, op, "fma", *values))


@form(rf"div{_ROUNDING}{FTZ}{FLOAT}")
def _divide(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand) -> None:
    if op["rounding"] == "rn" and has_ambient_flush(b, op):
        b.write(d, b.binary("fdiv", *read(b, op, x, y)))
    else:
        b.write(d, _rounded(b, op, "div", *read(b, op, x, y)))


@form(rf"(?P<name>rcp|sqrt){_ROUNDING}{FTZ}{FLOAT}")
def _reciprocal_or_root(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    if op["rounding"] != "rn" or not has_ambient_flush(b, op):
        b.write(d, _rounded(b, op, op["name"], *read(b, op, x)))
    elif op["name"] == "sqrt":
        b.write(d, _generic(b, op, "sqrt", *read(b, op, x)))
    else:
        b.write(d, b.binary("fdiv", *read(b, op, Real.of(1.0), x)))


@form(rf"div\.(?P<kind>approx|full){FTZ}\.(?P<type>f32)")
def _divide_roughly(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand) -> None:
    name = f"nvvm.{op[0].removesuffix('.f32')}{'.f' if op['kind'] == 'approx' else ''}"
    b.write(d, b.intrinsic("float", name, *read(b, op, x, y)))


@form(r"(?:(?:sin|cos|lg2|ex2|sqrt|rsqrt)\.approx(?:\.ftz)?|rcp\.approx\.ftz)\.(?P<type>f32)")
@form(r"(?:rsqrt\.approx(?:\.ftz)?|rcp\.approx\.ftz)\.(?P<type>f64)")
def _approximate(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    (value,) = read(b, op, x)
    name = op[0] if op[0].startswith("ex2") else f"{op[0][:-3]}{value.type[0]}"
    b.write(d, b.intrinsic(value.type, f"nvvm.{name}", value))


@form(rf"(?P<name>min|max)(?P<ftz>){FLOAT}")
def _extreme(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand) -> None:
    """Not with .ftz: LLVM would simplify to an operand, and leave it unflushed."""
    b.write(d, _generic(b, op, f"{op['name']}imumnum", *_read_plain(b, op, x, y)))


@form(rf"abs{FTZ}{FLOAT}")
def _absolute(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    if op["ftz"] and op["type"] == "f32":  # llvm.fabs only clears a bit
        b.write(d, _generic(b, op, "nvvm.fabs.ftz", *read(b, op, x)))
    else:
        b.write(d, _generic(b, op, "fabs", *_read_plain(b, op, x)))


@form(rf"neg(?P<ftz>){FLOAT}")
def _negate(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    (value,) = _read_plain(b, op, x)
    b.write(d, b.emit(value.type, f"fneg {value}"))


@form(rf"copysign(?P<ftz>){FLOAT}")
def _copy_sign(b: Builder, op: Opcode, d: Operand, sign: Operand, x: Operand) -> None:
    if b.ftz and op["type"] == "f32":
        raise NotNative  # With a known sign it would become abs.ftz.
    b.write(d, _generic(b, op, "copysign", *read(b, op, x, sign)))
