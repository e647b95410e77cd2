"""Moves arithmetic on a kernel's parameters out of loops. Every value must have a name.

Unrolling an inner loop leaves `n % 4` and the like in the outer one, after LLVM's last pass that
would move them. ptxas then reads the parameter again in each round, and waits for it.
"""

from nvshim.ir.model import Function
from nvshim.transforms import motion
from nvshim.transforms.loops import find_loops
from nvshim.transforms.versions import Uniform

_COUNTING = ("add", "sub", "and", "lshr")


def hoist_counts(kernel: Function) -> bool:
    """Returns whether any moved."""
    loops = find_loops(kernel) if " = phi " in (kernel.body or "") else []
    inner = {block for loop in loops if loop.is_innermost for block in loop.blocks}
    between = {block for loop in loops for block in loop.blocks} - inner
    if not between:
        return False
    uniform, entry, moved = Uniform(kernel), kernel.blocks[0].instructions, False
    known = {each.result for each in entry} | {each.reference for each in kernel.parameters}
    for each in [each for block in kernel.blocks if block in between for each in block]:
        if each.opcode not in _COUNTING:
            continue
        names = {operand.text for operand in each.operands if operand.text[0] == "%"}
        if names <= known and uniform.holds(each.value.text):
            motion.move(each, entry[-1])
            known.add(each.result)
            moved = True
    return moved
