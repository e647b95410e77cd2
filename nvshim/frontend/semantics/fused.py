"""Keeps an explicit `fma` whole where one of its operands is 1, -1 or -0.

LLVM would reduce `fma(1, a * b, c)` to a sum, and `fma(a, b, -0)` to a product. That is exact, but
the rest would then be fused with its neighbour, which nvcc leaves rounded.
"""

import math
from collections import defaultdict

from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Module
from nvshim.transforms.utils.opaque import fenced

_FMA = frozenset({"__nv_fma", "__nv_fmaf", "__nv_fma_rn", "__nv_fmaf_rn"})


def hide_neutral_operands(module: Module) -> None:
    """Takes canonical IR. Such a constant may also arrive through parameters."""
    if _FMA.isdisjoint(module.functions):
        return
    graph, passed = CallGraph(module), defaultdict[str, set[str]](set)
    users = set(_FMA)  # with all that reach them
    order = graph.callers_first(graph.callees)
    for name in reversed(order):
        if not name.startswith("__nv_") and not users.isdisjoint(graph.callees[name]):
            users.add(name)
    for name in filter((users - _FMA).__contains__, order):
        for call in module.functions[name].find("call"):
            if not (callee := call.called) or callee.name not in users:
                continue
            arguments = zip(callee.parameters, call.operands, strict=False)
            for at, (parameter, value) in enumerate(arguments):
                if _is_neutral(value.real) or value.text in passed[name]:
                    passed[callee.name].add(parameter.reference)
                    if callee.name in _FMA:
                        call.set_operand(at, fenced(value.bare, call))


def _is_neutral(number: float | None) -> bool:
    return number in (1, -1) or (number == 0 and math.copysign(1, number) < 0)
