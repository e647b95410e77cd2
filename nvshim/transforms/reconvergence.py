"""Brings a warp's lanes together again after a kernel's call of a recursive function.

ptxas 13.0 takes them to return together. Lanes that recursed less deeply can return early, and a
later barrier then lets the block through too soon. That befalls nvcc's builds too, but not the
same ones.

    call @f()    =>    %lanes = activemask | lanemask_eq; call @f(); bar.warp.sync %lanes

The lane's own bit changes nothing, but keeps ptxas from dropping the wait as needless. Lanes that
enter a call together all leave it or exit, unless one waits there for another: such calls are left.
"""

from nvshim.analysis import synchronisation
from nvshim.config.unit import CodeOptions
from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Function, Instruction, Module

_FIRST_WITH_FREE_LANES = 70


def meet_after_recursion(module: Module, options: CodeOptions) -> None:
    if options.sm < _FIRST_WITH_FREE_LANES or len(module.kernels) == len(module.definitions):
        return
    graph = CallGraph(module)
    callees = {name for kernel in module.kernels for name in graph.callees[kernel.name]}
    recursive = {name for name in graph.reach(callees) if name in graph.reach(graph.callees[name])}
    deep = {
        name
        for name in callees
        if not recursive.isdisjoint(reach := graph.reach([name]))
        if not any(_may_poll(module.functions[each]) for each in reach)
    }
    for kernel in [each for each in module.kernels if deep.intersection(graph.callees[each.name])]:
        for call in [each for each in kernel.instructions() if each.callee in deep]:
            _meet_after(call)


def _may_poll(function: Function) -> bool:
    return any(
        each.result
        if synchronisation.is_ordered_access(each)
        else synchronisation.is_point(each) and not synchronisation.is_empty_assembly(each)
        for each in function.instructions()
        if each.callee != "vprintf"
    )


def _meet_after(call: Instruction) -> None:
    function, after = call.block.function, call.next
    name, declare = function.fresh_name("lanes"), function.module.declare
    active = declare("llvm.nvvm.activemask", "i32", [])
    own = declare("llvm.nvvm.read.ptx.sreg.lanemask.eq", "i32", [])
    wait = declare("llvm.nvvm.bar.warp.sync", "void", ["i32"])
    call.insert_before(f"{name}.active = call i32 {active.reference}()")
    call.insert_before(f"{name}.own = call i32 {own.reference}()")
    call.insert_before(f"{name} = or i32 {name}.active, {name}.own")
    assert after
    after.insert_before(f"call void {wait.reference}(i32 {name})")
