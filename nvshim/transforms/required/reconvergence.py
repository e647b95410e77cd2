"""Brings a warp's lanes together again after a kernel's call of a recursive function.

ptxas 13.0 takes them to return together. Lanes that recursed less deeply can return early, and a
later barrier then lets the block through too soon. That befalls nvcc's builds too, but not the
same ones.

    call @f()    =>    %lanes = activemask | lanemask_eq; call @f(); bar.warp.sync %lanes

The lane's own bit changes nothing, but keeps ptxas from dropping the wait as needless. Lanes that
enter a call together all leave it or exit, unless one waits there for another: such calls are left.
"""

from nvshim.analysis import inline_ptx, synchronisation
from nvshim.analysis.effects import REGISTER
from nvshim.analysis.ptx_effects import Reach
from nvshim.ir.builder import Builder
from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Function, Instruction, Module
from nvshim.ir.types import I32
from nvshim.toolkit.architectures import architecture
from nvshim.transforms.transform import Context, kernels, transform


@transform("reconverge", on=kernels, required=True)
def reconverge(kernel: Function, context: Context) -> None:
    if not architecture(context.options.sm).has_independent_threads:
        return
    deep = context.get(_recursing)
    for call in [each for each in kernel.calls(*deep) if each.callee in deep]:
        context.fired(call, "the warp meets again after this call")
        build = Builder(call, "lanes")
        active = build.call("llvm.nvvm.activemask", I32)
        own = build.call(f"{REGISTER}lanemask.eq", I32)
        lanes = active.named(build(f"or {active}, {own.text}"))
        call.insert_after(build.calling("llvm.nvvm.bar.warp.sync", "void", lanes))


def _recursing(module: Module) -> set[str]:
    """The kernels' callees that may recurse, and in which no lane waits for another."""
    graph = CallGraph(module)
    callees = {name for kernel in module.kernels for name in graph.callees[kernel.name]}
    recursive = {name for name in graph.reach(callees) if name in graph.reach(graph.callees[name])}
    return {
        name
        for name in callees
        if not recursive.isdisjoint(reach := graph.reach([name]))
        if not any(_may_poll(module.functions[each]) for each in reach)
    }


def _may_poll(function: Function) -> bool:
    return any(
        each.result
        if synchronisation.is_ordered_access(each)
        else synchronisation.is_point(each) and not _is_arithmetic(each)
        for each in function.instructions()
        if each.callee != "vprintf"
    )


def _is_arithmetic(call: Instruction) -> bool:
    """Inline PTX that touches no memory, though it be `volatile`, as the toolkit's often is."""
    return inline_ptx.always(call, lambda effects: effects.reach is not Reach.MEMORY)
