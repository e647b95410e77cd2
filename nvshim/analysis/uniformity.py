"""The values that all threads of a block agree on, so that a branch on one splits no warp."""

from nvshim.analysis.effects import ARITHMETIC, MIN_MAX, REGISTER
from nvshim.analysis.pointers import Pointers
from nvshim.ir.model import Function, Instruction

SAME_IN_BLOCK = (
    *(f"{REGISTER}{name}." for name in ("ntid", "ctaid", "nctaid")),
    *MIN_MAX,
    "llvm.nvvm.mulhi.",
)
_DEPTH = 12  # operations: what lies deeper counts as varying


class Uniformity:
    """Which values of a kernel follow from its parameters and the block's index alone."""

    def __init__(self, kernel: Function) -> None:
        self._definitions, self._pointers = kernel.definitions(), kernel.get(Pointers)
        self._known = {each.reference: True for each in kernel.parameters}
        self._records = {
            each.reference
            for each in kernel.parameters
            if "byval" in each.attributes and "readonly" in each.attributes
        }

    def holds(self, name: str, depth: int = 0) -> bool:
        if name.startswith("%") and name not in self._known:
            source = self._definitions.get(name)
            self._known[name] = (
                source is not None
                and depth < _DEPTH
                and self._follows_operands(source)
                and all(self.holds(each.text, depth + 1) for each in source.operands)
            )
        return self._known.get(name, True)

    def _follows_operands(self, instruction: Instruction) -> bool:
        if instruction.opcode == "load":
            return self._pointers.origins(instruction.pointer.text) <= self._records
        return instruction.opcode in ARITHMETIC or instruction.calls(SAME_IN_BLOCK)
