"""Keeps costly math functions as pure calls during -O3, and inlines them only afterwards.

    define @__nv_sinf alwaysinline    =>    define @__nv_sinf noinline memory(none)

Equal calls then merge, and invariant ones leave their loops. The unroller would take such a call
for one cheap instruction, so the loops around one are left rolled until it is inlined.

Legal because these functions read only their arguments and constant tables, and always return.
"""

from nvshim.analysis.flow import Flow
from nvshim.analysis.loops import loops
from nvshim.ir.model import Function, Module
from nvshim.support.graph import reachable
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils import libdevice, unrolling

# Not `speculatable`: LLVM takes a call for cheap, and would run it on both sides of a branch.
_PURE = "noinline nounwind willreturn nosync nofree memory(none)"


@transform("defer-math")
def defer_math(function: Function, context: Context) -> None:
    if _is_costly(function):
        function.attributes.discard("alwaysinline", "convergent")
        function.attributes.add(_PURE)
        if function.name.removeprefix(libdevice.PREFIX) in ("sin", "cos"):
            _keep_short_branches(function)
    elif function.reference in (costly := context.get(_reaching_costly)):
        for call in [
            each for each in function.calls(libdevice.PREFIX) if each.callee in libdevice.COSTLY
        ]:
            if libdevice.is_not_math(function):
                name = (call.callee or "").removeprefix(libdevice.PREFIX)
                context.fired(call, f"{name} stays a call until its loops are optimised")
        for loop in function.get(loops) if function.find("phi") else ():
            if any(not costly.isdisjoint(each.references) for each in loop.instructions()):
                unrolling.pause(loop)


def _is_costly(function: Function) -> bool:
    return function.name in libdevice.COSTLY and libdevice.is_math(function)


def _reaching_costly(module: Module) -> set[str]:
    """The costly functions, and all that refer to one, directly or not."""
    costly = [each.reference for each in module.definitions if _is_costly(each)]
    users: dict[str, list[str]] = {}
    for function in module.definitions if costly else ():
        for name in function.references():
            users.setdefault(name, []).append(function.reference)
    return set(reachable(costly, lambda name: users.get(name, ())))


def _keep_short_branches(function: Function) -> None:
    """ptxas makes one predicated instruction of each, where a select on doubles costs three.

    LLVM leaves a branch alone if it believes that the arm is rare.
    """
    blocks = function.get(Flow).blocks
    rare = function.module.metadata.add('!{!"branch_weights", i32 1, i32 2000}')
    for branch in function.find("br"):
        arm, *rest = branch.successors
        if rest and blocks[arm].successors == rest:
            branch.attach("prof", rare)
