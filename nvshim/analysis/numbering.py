"""Value numbers: the same for values that are computed alike, from loads of the same places.

They are equal only if memory has not changed, so they tell what another compiler might merge.
"""

from collections.abc import Hashable

from nvshim.analysis.effects import ARITHMETIC, DIVISIONS, effect
from nvshim.ir.model import Function, Instruction, Value

_PURE = ARITHMETIC | {
    *DIVISIONS,
    "fdiv",
    "fpext",
    "fptrunc",
    "sitofp",
    "uitofp",
    "fptosi",
    "fptoui",
}
_PURE |= {"extractelement", "inttoptr", "ptrtoint"}
_COMMUTATIVE = ("add", "mul", "fadd", "fmul")
_DEPTH = 24  # operations: well within Python's stack


class Numbering:
    def __init__(self, function: Function) -> None:
        self._definitions = function.definitions()
        self._numbers: dict[Hashable, int] = {}
        self._known: dict[str, int] = {}

    def of(self, value: Value, depth: int = 0) -> int:
        if value.text not in self._known:
            self._known[value.text] = self._number(value.text)  # for a cycle, or a long chain
            step = self._definitions.get(value.text)
            if step and depth < _DEPTH and _is_repeatable(step):
                operands = [self.of(each, depth + 1) for each in step.operands]
                if step.opcode in _COMMUTATIVE:
                    operands.sort()
                named = step.opcode == "getelementptr" and step.named_type
                how = step.opcode, step.callee, step.predicate, step.type, named
                self._known[value.text] = self._number((*how, *operands))
        return self._known[value.text]

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))


def _is_repeatable(step: Instruction) -> bool:
    if step.opcode == "call":
        return bool(step.callee) and not effect(step)
    return step.opcode in _PURE or (step.opcode == "load" and not step.flags)
