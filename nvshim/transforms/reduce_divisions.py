"""Tells LLVM that a divisor is a power of two, which its guard against zero hides.

    urem %x, guard(%stride)    =>    and %x, (%stride - 1)
    udiv %x, guard(%stride)    =>    lshr %x, log2(%stride)
    sdiv %x, guard(%stride)    =>    sdiv %x, (1 << log2(%stride))

For `1 << n`, and for a stride that a loop doubles or halves.

Legal because the divisor is proved to have one bit at most. With none, an unsigned quotient is 0,
as nvcc has it for `x / (1u << 32)`, and a signed one some value, as PTX has it.
"""

from collections.abc import Mapping

from nvshim.analysis.effects import DIVISIONS
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Value
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils import opaque
from nvshim.transforms.utils.libdevice import is_not_math

_MOST_STEPS = 16  # of the proof: a guarded stride in a loop takes about half as many


@transform("reduce-divisions", on=is_not_math)
def reduce_divisions(function: Function, context: Context) -> None:
    divisions = function.find(*DIVISIONS)
    definitions = function.definitions() if divisions else {}
    for division in divisions:
        divisor = division.operands[1]
        if divisor.text in definitions and _has_one_bit_at_most(divisor, definitions):
            context.fired(division, "the divisor is a power of two")
            _rebuild(division, divisor)


def _has_one_bit_at_most(value: Value, definitions: Mapping[str, Instruction]) -> bool:
    pending, seen = [value], set[Instruction]()
    while pending and len(seen) < _MOST_STEPS:
        if (number := (value := pending.pop()).integer) is not None:
            if number < 0 or number.bit_count() > 1:
                return False
        elif (step := definitions.get(value.text)) is None:
            return False
        elif step not in seen and not opaque.is_opaque(step):
            seen.add(step)
            if not (sources := _sources(step, definitions)):
                return False
            pending += sources
    return not pending


def _sources(step: Instruction, definitions: Mapping[str, Instruction]) -> tuple[Value, ...]:
    """Operands whose having one bit at most carries over to the result, if there are such."""
    if step.opcode == "select":
        test = definitions.get(step.operands[0].text)
        is_guard = test and test.predicate == "eq"
        # The guard against -1 tests a value that its other arm has, unless that is zero.
        if test and is_guard and test.operands[1].integer == -1:
            return (test.operands[0], step.operands[2])
        return step.operands[1:]
    if step.opcode in ("shl", "lshr", "zext", "trunc", "freeze"):
        return step.operands[:1]
    return step.operands if step.opcode in ("phi", "mul") else ()


def _rebuild(division: Instruction, divisor: Value) -> None:
    kind, build = divisor.type, Builder(division, "power")
    mask = divisor.named(build(f"add {divisor}, -1"))
    if division.opcode == "urem":
        division.body = f"and {division.operands[0]}, {mask.text}"
        return
    bits = build.call(f"llvm.ctpop.{kind}", kind, mask)
    if division.opcode == "udiv":  # the code generator makes one shift of these three
        shifted = build(f"lshr {division.operands[0]}, {bits.text}")
        fits = build(f"icmp ult {bits}, {kind.bits}")
        division.body = f"select i1 {fits}, {kind} {shifted}, {kind} 0"
        return
    log = build(f"and {bits}, {kind.bits - 1}")
    division.set_operand(1, divisor.named(build(f"shl nuw {kind} 1, {log}")))
