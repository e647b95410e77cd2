"""Chooses the calls that `Module.inline_calls` inlines."""

from collections.abc import Collection

from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Module

_LARGEST_BODY = 40_000  # instructions, since inlining can grow code exponentially


def mark(module: Module, names: Collection[str]) -> None:
    """Within these functions."""
    graph, chosen = CallGraph(module), set(names)
    sizes: dict[str, int] = {}  # of those that may be inlined
    for name in reversed(graph.callers_first(names)):
        function = module.functions[name]
        size = function.size
        for call in function.find("call") if name in chosen and graph.callees[name] else ():
            if call.callee in sizes and size + sizes[call.callee] <= _LARGEST_BODY:
                attributes = call.call_attributes
                attributes.discard("noinline")
                attributes.add("alwaysinline")
                call.call_attributes, size = attributes, size + sizes[call.callee]
        if name in chosen and name not in graph.reach(graph.callees[name]):
            sizes[name] = size
