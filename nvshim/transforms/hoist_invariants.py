"""Moves arithmetic on a kernel's parameters out of the loops around an unrolled one.

    for (...) { %rest = and %n, 3; ... }    =>    %rest = and %n, 3; for (...) { ... }

Unrolling leaves `n % 4` and the like in the outer loop, after LLVM's last pass that would move
them. ptxas then reads the parameter again in each iteration, and waits for it. Unrolling also
leaves phis that choose among copies of one stride, which then costs two instructions for each
address, since ptxas no longer sees the product.

Legal because the arithmetic touches no memory, and its operands are known at the kernel's start.
"""

from nvshim.analysis.loops import loops
from nvshim.analysis.uniformity import Uniformity
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Value
from nvshim.ir.types import I64
from nvshim.transforms.transform import Context, kernels, transform

_COUNTING = ("add", "sub", "and", "lshr")
_SCALING = ("sext", "zext", "shl", "mul")


@transform("hoist-invariants", on=kernels)
def hoist_invariants(kernel: Function, context: Context) -> None:
    if not kernel.find("phi"):
        return
    _merge_copies(kernel, context)
    found = kernel.get(loops)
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


def _merge_copies(kernel: Function, context: Context) -> None:
    definitions = dict(kernel.definitions())

    def steps(value: Value) -> tuple[str, ...] | None:
        """The parameter that it is made of, and then each step as a format of its first operand."""
        if (each := definitions.get(value.text)) is None:
            return (value.text,) if value.is_local else None
        if each.opcode not in _SCALING or any(other.is_local for other in each.operands[1:]):
            return None
        operand, *others = each.operands
        rest = f", {others[0].text}" if others else f" to {each.type}"
        first = steps(operand)
        return first and (
            *first,
            " ".join((each.opcode, *each.flags, f"{operand.type} {{}}{rest}")),
        )

    for phi in [each for each in kernel.find("phi") if each.type == I64]:
        found, *others = {steps(value) for value in phi.operands}
        if found and found[1:] and not others:
            context.fired(phi, "copies of a stride become one, at the kernel's start")
            build, last = Builder(kernel.blocks[0].terminator, "stride"), found[0]
            for step in found[1:]:
                last = build(step.format(last))
            kernel.replace_uses(phi.name, last)
            phi.erase()
