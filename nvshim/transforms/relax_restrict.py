"""Lets memory that a kernel only reads through `__restrict__` be read with `ld.global.nc`.

    define @k(ptr noalias %in) { escape(%in); ... }    =>    define @k(ptr noalias readonly %in)

The front end lets such a parameter escape, so that other threads may touch it at a barrier. Only
after inlining can all its uses be seen.

Legal because no thread of this kernel writes through the parameter, and no load of it follows a
wait for another block, which may have written it.
"""

from nvshim.analysis.effects import RESTRICT_ESCAPE, has_constraints
from nvshim.analysis.pointers import Pointers, passes_on
from nvshim.analysis.synchronisation import Waits, is_ordered_access
from nvshim.ir.model import Function, Instruction
from nvshim.transforms.transform import Context, kernels, transform


@transform("relax-restrict", on=kernels)
def relax_restrict(kernel: Function, context: Context) -> None:
    is_shared = any(has_constraints(each, RESTRICT_ESCAPE) for each in kernel.assembly())
    if not is_shared:
        return
    pointers, after_wait = kernel.get(Pointers), context.get(Waits).following(kernel)
    for number, parameter in enumerate(kernel.parameters, 1):
        if "noalias" not in parameter.attributes:
            continue
        uses = [
            (u, name) for name in pointers.derived(parameter.reference) for u in kernel.users(name)
        ]
        own = [each for each, _ in uses if has_constraints(each, RESTRICT_ESCAPE)]
        uses = [(each, name) for each, name in uses if each not in own and not passes_on(each)]
        if not own or not all(_only_reads(*use) for use in uses):
            continue
        if late := [each for each, _ in uses if each in after_wait]:
            context.missed(late[0], f"parameter {number} is read after a wait for another block")
            continue
        context.fired(kernel, f"parameter {number} is only read")
        for escape in own:
            escape.erase()
        parameter.attributes.add("readonly captures(none)")


def _only_reads(user: Instruction, pointer: str) -> bool:
    if user.opcode != "call":
        return (user.opcode == "load" and not is_ordered_access(user)) or user.opcode == "icmp"
    if (callee := user.called) is None or callee.variadic:
        return False
    pairs = zip(callee.parameters, user.operands, strict=False)
    passed = [parameter.attributes for parameter, value in pairs if value.text == pointer]
    return all("readonly" in each and each.get("captures") == "none" for each in passed)
