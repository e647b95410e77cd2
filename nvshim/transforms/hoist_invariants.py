"""Moves arithmetic on a kernel's parameters out of the loops around an unrolled one.

    for (...) { %rest = and %n, 3; ... }    =>    %rest = and %n, 3; for (...) { ... }

Unrolling leaves `n % 4` and the like in the outer loop, after LLVM's last pass that would move
them. ptxas then reads the parameter again in each iteration, and waits for it.

Legal because the arithmetic touches no memory, and its operands are known at the kernel's start.
"""

from nvshim.analysis.loops import loops
from nvshim.analysis.uniformity import Uniformity
from nvshim.ir.model import Function
from nvshim.transforms.transform import Context, kernels, transform

_COUNTING = ("add", "sub", "and", "lshr")


@transform("hoist-invariants", on=kernels)
def hoist_invariants(kernel: Function, context: Context) -> None:
    found = kernel.get(loops) if kernel.find("phi") else []
    inner = {block for loop in found if loop.is_innermost for block in loop.blocks}
    between = {block for loop in found for block in loop.blocks} - inner
    if not between:
        return
    uniform, entry = kernel.get(Uniformity), kernel.blocks[0]
    known = {each.result for each in entry} | {each.reference for each in kernel.parameters}
    for each in [each for each in kernel.find(*_COUNTING) if each.block in between]:
        names = {operand.text for operand in each.operands if operand.is_local}
        if names <= known and uniform.holds(each.name):
            context.fired(each, "arithmetic on parameters moves to the kernel's start")
            each.move_before(entry.terminator)
            known.add(each.result)
