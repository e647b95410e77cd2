"""Keeps an explicit `fma` whole where one of its operands is 1, -1 or -0.

LLVM would reduce `fma(1, a * b, c)` to a sum, and `fma(a, b, -0)` to a product. That is exact, but
the rest would then be fused with its neighbour, which nvcc leaves rounded.
"""

from collections import defaultdict

from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Module
from nvshim.transforms.utils.opaque import fenced

_FMA = frozenset({"__nv_fma", "__nv_fmaf", "__nv_fma_rn", "__nv_fmaf_rn"})
_NEUTRAL = frozenset({"1.000000e+00", "-1.000000e+00", "-0.000000e+00"})


def hide_neutral_operands(module: Module) -> None:
    """Takes canonical IR. Such a constant may also arrive through parameters."""
    if _FMA.isdisjoint(module.functions):
        return
    graph, passed = CallGraph(module), defaultdict[str, set[str]](set)
    for name in graph.callers_first(graph.callees):
        function, neutral = module.functions[name], _NEUTRAL | passed[name]
        if not any(each in (function.body or "") for each in neutral):
            continue
        for call in [each for each in function.instructions() if each.callee in graph.callees]:
            parameters = module.functions[call.callee or ""].parameters
            for at, (parameter, value) in enumerate(zip(parameters, call.operands, strict=False)):
                if value.text not in neutral:
                    continue
                passed[call.callee or ""].add(parameter.reference)
                if call.callee in _FMA and not name.startswith("__nv_"):
                    call.set_operand(at, fenced(value.bare, call))
