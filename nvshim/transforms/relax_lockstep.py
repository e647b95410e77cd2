"""Drops the marks that keep a warp's lanes in step, where inlining shows them to be needless.

    store %a[t]; MARK; load %b[t]    =>    store %a[t]; load %b[t]

The front end places marks before inlining, and so many that are not needed.

Legal because a mark returns wherever a load may still read what another lane has just stored.
"""

from nvshim.analysis.effects import has_constraints
from nvshim.analysis.spaces import Spaces
from nvshim.ir.model import Function
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.lockstep import CONSTRAINTS, Marker


@transform("relax-lockstep")
def relax_lockstep(function: Function, context: Context) -> None:
    assembly = function.assembly()
    marks = {
        space: found
        for space, constraints in CONSTRAINTS.items()
        if (found := [each for each in assembly if has_constraints(each, constraints)])
    }
    for mark in [mark for found in marks.values() for mark in found]:
        mark.erase()
    for space, found in marks.items():
        Marker(function, function.get(Spaces), space).run(is_final=True)
        left = sum(has_constraints(each, CONSTRAINTS[space]) for each in function.assembly())
        kind = space.name.lower()
        context.fired(function, f"marks that order {kind} memory: {len(found)} become {left}")
