"""Whether `(x << n) | (x >> (32 - n))` is a rotation for `n` above 32.

Mostly nvcc makes it one instruction, whose count wraps. In some loops it leaves two shifts, whose
counts clamp, so that the result is 0. Its PTX shows which. Where a function gets both, or shares
the source with one that gets the other, only that PTX says which is where.
"""

from collections import defaultdict
from functools import cache, cached_property

from nvshim.backend.call_graph import instructions
from nvshim.formats import ptx
from nvshim.formats.ptx.operands import Integer, Name, Operand
from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Module
from nvshim.pipeline import distrust
from nvshim.support.graph import inverted, reachable

_ROTATION, _SHIFTS = "rotation", "shifts"


class Rotations:
    def __init__(self, module: Module, reference: ptx.Module) -> None:
        self._module, self._reference = module, reference
        self.wrap_in = cache(self._wrap_in)
        self._forms = cache(lambda name: _forms(reference.functions[name]))

    @cached_property
    def _callers(self) -> dict[str, list[str]]:
        return inverted(CallGraph(self._module).callees)

    def _wrap_in(self, name: str) -> bool:
        """Asked only of a function that has the idiom with an unbounded count."""
        theirs = self._reference.functions
        holders = [each for each in self._above(name) if each in theirs and theirs[each].is_defined]
        clamping = [each for each in holders if _SHIFTS in self._forms(each)]
        if clamping and not any(_ROTATION in self._forms(each) for each in holders):
            return False
        for each in self._above(*clamping):
            reason = "a rotation that nvcc may have left as two shifts"
            distrust.mark(self._module.functions[each], reason)
        return True

    def _above(self, *names: str) -> list[str]:
        return reachable(names, self._callers.__getitem__)


def _forms(function: ptx.Function) -> set[str]:
    """Those with a count in a register. Any two opposite shifts of a value count as a pair."""
    found, masked = set(), set()
    constants: dict[Operand, Operand] = {}
    counts: dict[str, dict[Operand, set[Operand]]] = defaultdict(lambda: defaultdict(set))
    for each in instructions(function):
        operation, *modifiers = each.opcode.split(".")
        if len(each.operands) < 2:
            continue
        result, *_, last = each.operands
        value = constants.get(each.operands[1], each.operands[1])
        if operation == "mov" and isinstance(last, Integer):
            constants[result] = last
        elif operation == "and" and isinstance(last, Integer) and last.value in (31, 63):
            masked.add(result)
        elif operation in ("shl", "shr") and isinstance(last, Name) and modifiers[-1][0] != "s":
            counts[operation][value].add(last)
        elif operation == "shf" and "wrap" in modifiers and isinstance(last, Name):
            found.add(_ROTATION)
    for value in counts["shl"].keys() & counts["shr"].keys():
        # There is no instruction for 64 bits, so that rotation has masks on its counts.
        is_masked = counts["shl"][value] | counts["shr"][value] <= masked
        found.add(_ROTATION if is_masked else _SHIFTS)
    return found
