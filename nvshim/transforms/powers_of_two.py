"""Tells LLVM that a divisor is a power of two, which its guard against zero hides.

    urem %x, guard(%stride)    =>    and %x, (%stride - 1)
    udiv %x, guard(%stride)    =>    udiv %x, (1 << log2(%stride))

For `1 << n`, and for a stride that a loop doubles or halves. With no bit left the result is some
value, as PTX has it for a division by zero.
"""

import re

from nvshim.ir.model import Function, Instruction, Value
from nvshim.transforms import opaque

_VARIABLE_DIVISION = re.compile(r"= [su](?:div|rem) .*, %")
_MOST_STEPS = 16


def expose_powers(function: Function) -> bool:
    """Returns whether there was any. Every value must have a name."""
    if not _VARIABLE_DIVISION.search(function.body or ""):
        return False
    definitions, changed = function.definitions(), False
    for division in [each for each in definitions.values() if each.opcode in opaque.DIVISIONS]:
        divisor = division.operands[1]
        if divisor.text in definitions and _has_one_bit_at_most(divisor, definitions):
            _rebuild(division, divisor)
            changed = True
    return changed


def _has_one_bit_at_most(value: Value, definitions: dict[str, Instruction]) -> bool:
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


def _sources(step: Instruction, definitions: dict[str, Instruction]) -> tuple[Value, ...]:
    """Operands whose having one bit at most carries over to the result, if there are such."""
    if step.opcode == "select":
        test = definitions.get(step.operands[0].text)
        is_guard = test and test.opcode == "icmp" and test.operation.flags[-1] == "eq"
        # The guard against -1 tests a value that its other arm has, unless that is zero.
        if test and is_guard and test.operands[1].integer == -1:
            return (test.operands[0], step.operands[2])
        return step.operands[1:]
    if step.opcode in ("shl", "lshr", "zext", "trunc", "freeze"):
        return step.operands[:1]
    return step.operands if step.opcode in ("phi", "mul") else ()


def _rebuild(division: Instruction, divisor: Value) -> None:
    function, kind, dividend = division.block.function, divisor.type, division.operands[0]
    name = function.fresh_name("power")
    division.insert_before(f"{name}.mask = add {divisor}, -1")
    if division.opcode == "urem":
        division.body = f"and {dividend}, {name}.mask"
        return
    bits = function.module.declare(f"llvm.ctpop.{kind}", kind, [kind])
    division.insert_before(f"{name}.bits = call {kind} {bits.reference}({kind} {name}.mask)")
    division.insert_before(f"{name}.log = and {kind} {name}.bits, {kind.bits - 1}")
    division.insert_before(f"{name} = shl nuw {kind} 1, {name}.log")
    division.set_operand(1, divisor.named(name))
