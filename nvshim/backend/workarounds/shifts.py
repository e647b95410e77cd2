"""Shifts that instruction selection folds wrongly."""

import re

from nvshim.ir.model import Function, Instruction, Value

# Quick tests for cause, which spare most functions from being decoded.
_WIDE_LIMIT = re.compile(
    r"= icmp [a-z ]+ (?:<|i(?:3[3-9]|[4-9]\d|\d{3}) .*\b(?:1[56]|3[12]|6[34])\b)"
)
_SUSPECT_SHIFT = re.compile(r"= shl (?:nuw )?nsw (?:<|i16 .*, (?:15|\D)|i32 .*, (?:31|\D))")
_LIMITS = frozenset(width - less for width in (16, 32, 64) for less in (0, 1))


def hide_wide_guards(function: Function) -> bool:
    """Keep `n < 64 ? x << n : 0` from becoming a bare shift where `n` has more than 32 bits.

    The limit passes through a `mov`, which LLVM cannot see through and ptxas removes. Selection
    merges equal values and makes selects of its own, so no link to the shift is asked for.
    """
    if not _WIDE_LIMIT.search(function.body or ""):
        return False
    instructions = list(function.instructions())
    if not any(map(_is_variable_shift, instructions)):
        return False
    limits = [
        (each, index)
        for each in instructions
        if each.opcode == "icmp" and each.operation.flags[-1] not in ("eq", "ne")
        for index, operand in enumerate(each.operands)
        if _may_be_wide_limit(operand)
        and any(user.opcode != "br" for user in function.users(each.value.text))
    ]
    for test, index in limits:
        test.set_operand(index, _hidden(test.operands[index], test))
    return bool(limits)


def _is_variable_shift(instruction: Instruction) -> bool:
    return instruction.opcode in ("shl", "lshr") and instruction.operands[1].text[0] == "%"


def _may_be_wide_limit(value: Value) -> bool:
    if value.type.scalar.kind != "integer" or value.type.scalar.bits <= 32:
        return False
    return value.text[0] != "%" if value.type.kind == "vector" else value.integer in _LIMITS


def _hidden(value: Value, user: Instruction) -> Value:
    """The value, joined with a zero that only ptxas knows to be one."""
    function, type_ = user.block.function, value.type

    def emit(body: str) -> str:
        name = function.fresh_name("limit")
        user.insert_before(f"{name} = {body}")
        return name

    move = function.module.declare("llvm.nvvm.move.i32", "i32", ["i32"])
    zero = emit(f"zext i32 {emit(f'call i32 {move.reference}(i32 0)')} to {type_.scalar}")
    if type_.kind == "vector":
        first = emit(f"insertelement {type_} poison, {type_.scalar} {zero}, i32 0")
        everywhere = f"<{type_.count} x i32> zeroinitializer"
        zero = emit(f"shufflevector {type_} {first}, {type_} poison, {everywhere}")
    return value.named(emit(f"xor {value}, {zero}"))


def let_top_bit_wrap(function: Function) -> bool:
    """Drop `nsw` where a shift may be by the width less one.

    With it, a sign extension makes the shift a `mul.wide.s` by a power of two that is negative.
    """
    if not _SUSPECT_SHIFT.search(function.body or ""):
        return False
    shifts = [each for each in function.instructions() if _may_shift_to_top(each)]
    for each in shifts:
        each.body = each.body.replace(" nsw ", " ", 1)
    return bool(shifts)


def _may_shift_to_top(instruction: Instruction) -> bool:
    if instruction.opcode != "shl" or "nsw" not in instruction.operation.flags:
        return False
    count = instruction.operands[1]
    bits = count.type.scalar.bits
    return bits in (16, 32) and count.integer in (None, bits - 1)
