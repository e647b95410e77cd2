"""Shifts that instruction selection folds wrongly."""

from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Type, Value
from nvshim.ir.types import I32

_LIMITS = frozenset(width - less for width in (16, 32, 64) for less in (0, 1))


def hide_wide_guards(function: Function) -> bool:
    """Keep `n < 64 ? x << n : 0` from becoming a bare shift where `n` has more than 32 bits.

    The limit passes through a `mov`, which LLVM cannot see through and ptxas removes. Selection
    merges equal values and makes selects of its own, so no link to the shift is asked for.
    """
    shifts = function.find("shl", "lshr") if any(map(_is_wide, function.types("icmp"))) else ()
    if not any(each.operands[1].is_local for each in shifts):
        return False
    limits = [
        (each, index)
        for each in function.find("icmp")
        if each.predicate not in ("eq", "ne")
        for index, operand in enumerate(each.operands)
        if _may_be_wide_limit(operand) and any(user.opcode != "br" for user in each.users)
    ]
    for test, index in limits:
        test.set_operand(index, _hidden(test.operands[index], test))
    return bool(limits)


def _is_wide(type_: Type) -> bool:
    return type_.scalar.kind == "integer" and type_.scalar.bits > 32


def _may_be_wide_limit(value: Value) -> bool:
    is_limit = not value.is_local if value.type.kind == "vector" else value.integer in _LIMITS
    return is_limit and _is_wide(value.type)


def _hidden(value: Value, user: Instruction) -> Value:
    """The value, joined with a zero that only ptxas knows to be one."""
    emit, type_ = Builder(user, "limit"), value.type
    zero = emit(f"zext {emit.call('llvm.nvvm.move.i32', I32, Value(I32, '0'))} to {type_.scalar}")
    if type_.kind == "vector":
        first = emit(f"insertelement {type_} poison, {type_.scalar} {zero}, i32 0")
        everywhere = f"<{type_.count} x i32> zeroinitializer"
        zero = emit(f"shufflevector {type_} {first}, {type_} poison, {everywhere}")
    return value.named(emit(f"xor {value}, {zero}"))


def let_top_bit_wrap(function: Function) -> bool:
    """Drop `nsw` where a shift may be by the width less one.

    With it, a sign extension makes the shift a `mul.wide.s` by a power of two that is negative.
    """
    shifts = [each for each in function.find("shl") if "nsw" in each.flags and _may_reach_top(each)]
    for each in shifts:
        each.drop_flags("nsw")
    return bool(shifts)


def _may_reach_top(shift: Instruction) -> bool:
    count = shift.operands[1]
    bits = count.type.scalar.bits
    return bits in (16, 32) and count.integer in (None, bits - 1)
