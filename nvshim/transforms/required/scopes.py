"""Ends the alias scopes of `__restrict__` that last for less than a whole kernel.

    loop: declare !a; store !scope !a; load !noalias !a    =>    loop: store; load

LLVM has used them by now. A scope that a loop declares says nothing of other iterations, which
nvshim's own transforms would not know when they copy or move its accesses.
"""

from nvshim.analysis.flow import Flow
from nvshim.ir.model import Function
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.scopes import DECLARATION, KINDS


@transform("settle-scopes", required=True)
def settle_scopes(function: Function, context: Context) -> None:
    if not (declarations := function.calls(DECLARATION)):
        return
    flow = function.get(Flow)
    repeats = flow.is_irreducible or any(flow.loops.get(each.block.label) for each in declarations)
    for declaration in declarations:
        declaration.erase()
    if repeats or not function.is_kernel:  # a link may inline it into a loop
        context.fired(function, "__restrict__ is not used beyond this point")
        for kind in KINDS:
            for access in function.with_metadata(kind):
                access.attach(kind, None)
