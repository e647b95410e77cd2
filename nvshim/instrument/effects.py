"""Drops the attributes that instrumentation makes false.

A function that LLVM believes to be pure would have its calls merged or deleted, hooks and all.
"""

from collections import Counter
from collections.abc import Collection

from nvshim.analysis.effects import ATOMICS
from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Attributes, Function, Module

_FUNCTION_CLAIMS = ("memory", "nosync", "nofree", "willreturn", "speculatable", "nocallback")
_POINTER_CLAIMS = ("readnone", "readonly", "writeonly", "captures", "nofree", "initializes")
_EFFECTS = ("load", "store", *ATOMICS, "fence", "call")


def forget(module: Module, changed: Collection[Function], leaking: Collection[Function]) -> None:
    """Weaken the changed functions and all their callers. `leaking` ones hand out pointers."""
    if not changed:
        return
    graph = CallGraph(module)
    affected = set(graph.reaching(each.name for each in changed))
    for name in affected:
        function = module.functions[name]
        _weaken(function.attributes)
        calls = function.find("call") if affected.intersection(graph.callees[name]) else ()
        for call in [each for each in calls if each.callee in affected] + function.indirect_calls():
            call.call_attributes = _weaken(call.call_attributes)
    for name in graph.reaching(each.name for each in leaking):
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
    return Counter(each.callee or each.opcode for each in function.find(*_EFFECTS))


def _weaken(attributes: Attributes) -> Attributes:
    attributes.discard(*_FUNCTION_CLAIMS)
    attributes.add("convergent")  # a hook may use warp intrinsics
    return attributes
