"""How values are written in IR that no optimiser has seen, where equal ones have several names."""

from functools import partial

from nvshim.analysis import effects
from nvshim.ir.model import Function, Instruction, Value

_DEPTH = 8


class Expressions:
    def __init__(self, function: Function) -> None:
        self.definitions = dict(function.definitions())  # which outlive edits

    def made_by(self, value: Value, *opcodes: str) -> Instruction | None:
        step = self.definitions.get(value.text)
        return step if step and step.opcode in opcodes else None

    def exactly_by(self, value: Value, *opcodes: str) -> Instruction | None:
        """Signed arithmetic that cicc takes not to overflow.

        It forgets that of `(x + 1) * 3` and `(x * 2) * 3`, whose constants it multiplies first.
        """
        if not (step := self.made_by(value, *opcodes)) or "nsw" not in step.flags:
            return None
        if step.opcode == "mul" and _has_constant(step):
            inner = (self.made_by(each, "add", "sub", "mul") for each in step.operands)
            return None if any(map(_has_constant, filter(None, inner))) else step
        return step

    def are_equal(self, left: Value, right: Value, depth: int = 0) -> bool:
        """Whether they are written alike, as a macro's argument is."""
        one, other = self.definitions.get(left.text), self.definitions.get(right.text)
        if left.text == right.text or not one or not other or depth > _DEPTH:
            return left.text == right.text
        is_repeatable = one.opcode in effects.ARITHMETIC or _reads_the_same(one, other)
        return (
            is_repeatable
            and (one.opcode, one.type, len(one.operands))
            == (other.opcode, other.type, len(other.operands))
            and one.operation[1:3] == other.operation[1:3]
            and all(map(partial(self.are_equal, depth=depth + 1), one.operands, other.operands))
        )


def _reads_the_same(one: Instruction, other: Instruction) -> bool:
    """Whether two plain loads follow each other with no write between."""
    for first, last in ((one, other), (other, one)):
        step: Instruction | None = first
        while step and step is not last and step.opcode in (*effects.ARITHMETIC, "load"):
            step = step.next
        if step is last:
            return one.opcode == "load" and not one.operation.flags
    return False


def _has_constant(step: Instruction) -> bool:
    return any(each.integer is not None for each in step.operands)
