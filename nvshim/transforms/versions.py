"""Second versions of code, and the values on which a choice of version cannot split a warp."""

import re
from collections.abc import Sequence

from nvshim.ir import syntax
from nvshim.ir.model import Block, Function, Instruction
from nvshim.transforms import motion
from nvshim.transforms.addresses import origins

_SAME_IN_BLOCK = re.compile(
    r"llvm\.nvvm\.read\.ptx\.sreg\.(ntid|n?ctaid)\.|llvm\.[su]m(in|ax)\.|llvm\.nvvm\.mulhi\."
)
_DEPTH = 12


class Uniform:
    """Which values follow from the parameters and the block's index alone."""

    def __init__(self, kernel: Function) -> None:
        self._definitions = kernel.definitions()
        self._known = {each.reference: True for each in kernel.parameters}
        self._records = {
            each.reference
            for each in kernel.parameters
            if "byval" in each.attributes and "readonly" in each.attributes
        }

    def holds(self, name: str, depth: int = 0) -> bool:
        if name[0] == "%" and name not in self._known:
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
            return origins(instruction.operands[0].text, self._definitions) <= self._records
        is_arithmetic = instruction.opcode in motion.ARITHMETIC
        return is_arithmetic or bool(_SAME_IN_BLOCK.match(instruction.callee or ""))


def copy_blocks(blocks: Sequence[Block], prefix: str, known: dict[str, str]) -> list[Block]:
    """The phis after the blocks learn of the copies, which the caller adds to the function."""
    function, labels = blocks[0].function, [block.label for block in blocks]
    old = [*labels, *(each.result for block in blocks for each in block if each.result)]
    names = known | {name: f"{prefix}.{at}" for at, name in enumerate(old)}
    copies = [Block(names[label], function) for label in labels]
    for block, copy in zip(blocks, copies, strict=True):
        for each in block:
            copy.append(syntax.substitute(each.text, names))
    exits = {label for block in blocks for label in block.successors}.difference(labels)
    for phi in [phi for block in function.blocks if block.label in exits for phi in block.phis]:
        ways = [f", [ {value.text}, {label} ]" for value, label in phi.incoming if label in labels]
        phi.body += syntax.substitute("".join(ways), names)
    return copies
