"""Shifts whose count clamps, as in PTX. LLVM's give poison from the width on.

    %r = shl i32 %x, %n     =>    %r = select (icmp ult %n, 32), (shl %x, %n), %opaque.zero
    %r = ashr i32 %x, %n    =>    %r = ashr %x, umin(%n, 31)

Both become one instruction again. With a plain zero, LLVM would move other arithmetic into the
select. PTX reads the low 32 bits of a count. `(x << n) | (x >> (32 - n))` becomes a rotation,
whose count wraps, where it does under nvcc.
"""

from collections.abc import Callable
from functools import cache, partial

from nvshim.analysis.expressions import Expressions
from nvshim.config.unit import CodeOptions
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Type, Value
from nvshim.ir.types import I32, I64
from nvshim.toolkit.architectures import architecture
from nvshim.transforms.utils import opaque

_SHIFTS = ("shl", "lshr", "ashr")
_CASTS = ("zext", "sext", "trunc")


def clamp_counts(function: Function, options: CodeOptions, wraps: Callable[[str], bool]) -> None:
    """`wraps` says whether the rotations of a function do."""
    shifts = function.find(*_SHIFTS)
    if all(each.operands[1].integer in range(32) for each in shifts):
        return
    values, zero = _Values(function), cache(partial(opaque.zero, function))
    for each in function.find("or", "add"):
        _rotate(each, values, options, wraps)
    for each in shifts:
        kind = each.type
        if kind in (I32, I64) and not values.is_below(each.operands[1], kind.bits):
            _clamp(each, values, zero)


class _Values(Expressions):
    def uncast(self, value: Value) -> Value:
        while cast := self.made_by(value, *_CASTS):
            value = cast.operands[0]
        return value

    def unmasked(self, count: Value, width: int) -> Value:
        mask = self.made_by(count := self.uncast(count), "and")
        return (
            self.uncast(mask.operands[0])
            if mask and mask.operands[1].integer == width - 1
            else count
        )

    def is_below(self, count: Value, limit: int) -> bool:
        mask = self.made_by(self.uncast(count), "and")
        bounds = [each.integer for each in (mask.operands if mask else (count,))]
        return any(bound is not None and 0 <= bound < limit for bound in bounds)


def _rotate(
    join: Instruction, values: _Values, options: CodeOptions, wraps: Callable[[str], bool]
) -> None:
    halves = {
        step.opcode: step for each in join.operands if (step := values.made_by(each, "shl", "lshr"))
    }
    widths = (32, 64) if architecture(options.sm).has_wide_rotation else (32,)
    if len(halves) < 2 or (kind := join.type).bits not in widths:
        return
    unmasked = partial(values.unmasked, width=kind.bits)
    for name, main, rest in (("fshl", "shl", "lshr"), ("fshr", "lshr", "shl")):
        (value, count), (twin, other_count) = halves[main].operands, halves[rest].operands
        bare = unmasked(other_count)
        left = values.made_by(bare, "sub")
        is_masked = bare != values.uncast(other_count)
        if is_masked and join.opcode == "add":  # for a count of 0 that is twice the value
            continue
        starts = (kind.bits, 0) if is_masked else (kind.bits,)
        if (
            left
            and left.operands[0].integer in starts
            and values.are_equal(unmasked(left.operands[1]), unmasked(count))
            and values.are_equal(value, twin)
        ):
            is_bounded = values.is_below(count, kind.bits) and any(
                values.is_below(each, kind.bits) for each in (other_count, left.operands[1])
            )
            if not (is_bounded or wraps(join.function.name)):
                return
            join.body = Builder(join, name).calling(
                f"llvm.{name}.{kind}", kind, value, value, count
            )
            return


def _clamp(shift: Instruction, values: _Values, zero: Callable[[Type], str]) -> None:
    (value, count), kind, emit = shift.operands, shift.type, Builder(shift, "shift")
    word = count.text
    if kind.bits > 32:
        cast = values.made_by(count, "zext", "sext")
        is_word = cast and cast.operands[0].type.text == "i32"
        word = cast.operands[0].text if cast and is_word else emit(f"trunc {count} to i32")

    def widened(name: str) -> str:
        return emit(f"zext i32 {name} to {kind}") if kind.bits > 32 else name

    if shift.opcode == "ashr":
        limited = emit.call("llvm.umin.i32", I32, Value(I32, word), Value(I32, str(kind.bits - 1)))
        shift.body = f"ashr {value}, {widened(limited.text)}"
        return
    shifted = emit(f"{shift.opcode} {value}, {widened(word)}")
    fits = emit(f"icmp ult i32 {word}, {kind.bits}")
    shift.body = f"select i1 {fits}, {kind} {shifted}, {kind} {zero(kind)}"
