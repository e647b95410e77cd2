"""Drops the attributes that instrumentation makes false.

A function that LLVM believes to be pure would have its calls merged or deleted, hooks and all.
"""

from collections import Counter
from collections.abc import Collection, Iterable

from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Attributes, Function, Instruction, Module

_FUNCTION_CLAIMS = ("memory", "nosync", "nofree", "willreturn", "speculatable", "nocallback")
_POINTER_CLAIMS = ("readnone", "readonly", "writeonly", "captures", "nofree", "initializes")
_EFFECTS = frozenset({"load", "store", "atomicrmw", "cmpxchg", "fence", "call"})


def forget(module: Module, changed: Collection[Function], leaking: Collection[Function]) -> None:
    """Weaken the changed functions and all their callers. `leaking` ones hand out pointers."""
    if not changed:
        return
    graph = CallGraph(module)
    affected = _with_callers(graph, changed)
    for name in affected:
        function = module.functions[name]
        _weaken(function.attributes)
        if name in graph.calls_indirectly or affected.intersection(graph.callees[name]):
            for instruction in function.instructions():
                _weaken_call(instruction, affected)
    for name in _with_callers(graph, leaking):
        for parameter in module.functions[name].parameters:
            if "byval" not in parameter.attributes:  # __grid_constant__ needs its readonly
                parameter.attributes.discard(*_POINTER_CLAIMS)


def grown(before: Module, after: Module) -> set[str]:
    """The functions that have gained a memory operation or a call."""
    return {
        function.name
        for function in after.definitions
        if (old := before.functions.get(function.name))
        and old.body != function.body
        and _effects(function) - _effects(old)
    }


def _effects(function: Function) -> Counter[str]:
    return Counter(
        instruction.callee or instruction.opcode
        for instruction in function.instructions()
        if instruction.opcode in _EFFECTS
    )


def _with_callers(graph: CallGraph, functions: Iterable[Function]) -> set[str]:
    callers = {name: set(graph.calls_indirectly) for name in graph.address_taken}
    for caller, callees in graph.callees.items():
        for callee in callees:
            callers.setdefault(callee, set()).add(caller)
    found: set[str] = set()
    pending = [function.name for function in functions]
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += callers.get(name, ())
    return found


def _weaken(attributes: Attributes) -> None:
    attributes.discard(*_FUNCTION_CLAIMS)
    attributes.add("convergent")  # a hook may use warp intrinsics


def _weaken_call(instruction: Instruction, affected: Collection[str]) -> None:
    if instruction.opcode != "call":
        return
    if instruction.callee in affected or instruction.call.target.startswith("%"):
        attributes = instruction.call_attributes
        _weaken(attributes)
        instruction.call_attributes = attributes
