"""Division that never traps, as in PTX.

LLVM takes a division for proof that its divisor is not zero, nor -1 beside INT_MIN. So those two
values reach it in a form that LLVM cannot see through:

    %q = udiv i32 %x, %d    =>    %safe = select (icmp eq %d, 0), %opaque.zero, %d
                                  %q = udiv i32 %x, %safe

The select folds where `%d` proves to be a constant, and else during code generation.
"""

from collections.abc import Mapping
from functools import cache, partial

from nvshim.analysis.effects import DIVISIONS
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Value
from nvshim.transforms.utils import opaque


def guard_divisors(function: Function) -> None:
    if not (divisions := function.find(*DIVISIONS)):
        return
    definitions, zero = function.definitions(), cache(partial(opaque.zero, function))
    for each in divisions:
        divisor = each.operands[1]
        is_signed = each.opcode[0] == "s"
        if divisor.type.text not in ("i32", "i64") or divisor.integer not in (None, 0, -is_signed):
            continue
        emit, widening = Builder(each, "divisor"), _widening(divisor, definitions)
        # Guarded before it is widened, so that LLVM still sees that 32 bits are enough.
        value = widening.operands[0] if widening else divisor
        nothing = zero(value.type)
        safe = _replacing(emit, value, 0, nothing, value.text)
        if is_signed and not (widening and widening.opcode == "zext"):
            safe = _replacing(emit, value, -1, emit(f"xor {value.type} {nothing}, -1"), safe)
        if widening:
            safe = emit(f"{widening.opcode} {value.type} {safe} to {divisor.type}")
        each.set_operand(1, divisor.named(safe))


def _widening(value: Value, definitions: Mapping[str, Instruction]) -> Instruction | None:
    step = definitions.get(value.text)
    is_cast = step and step.opcode in ("zext", "sext")
    return step if step and is_cast and step.operands[0].type.text == "i32" else None


def _replacing(emit: Builder, value: Value, special: int, hidden: str, other: str) -> str:
    test = emit(f"icmp eq {value}, {special}")
    return emit(f"select i1 {test}, {value.type} {hidden}, {value.type} {other}")
