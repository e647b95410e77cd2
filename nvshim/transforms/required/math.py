"""When libdevice's functions are inlined, and what nvcc makes of approximate arithmetic."""

import math
import operator

from nvshim.analysis.constants import LEAST_NORMAL, Constants, Rules, literal
from nvshim.ir.builder import Builder
from nvshim.ir.model import Attributes, Function
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.libdevice import is_math, is_not_math
from nvshim.transforms.utils.opaque import PURE

_DIVISION = "llvm.nvvm.div.full"
_ROOTS = ("llvm.nvvm.sqrt.approx.f", "llvm.nvvm.sqrt.approx.ftz.f")
# Of those that flush, cicc folds only the division.
_APPROXIMATED: Rules = {
    _DIVISION: operator.truediv,
    f"{_DIVISION}.ftz": lambda x, y: _flushed(x / y),
    "llvm.nvvm.sqrt.approx.f": math.sqrt,
    "llvm.nvvm.lg2.approx.f": math.log2,
    "llvm.nvvm.ex2.approx.f32": math.exp2,
    "llvm.nvvm.sin.approx.f": math.sin,
    "llvm.nvvm.cos.approx.f": math.cos,
}


@transform("keep-math-calls", on=is_math, required=True)
def keep_math_calls(function: Function, context: Context) -> None:
    """Leaves math as calls, so that passes see `__nv_sinf` and not its polynomial."""
    function.attributes.discard("alwaysinline")


@transform("inline-math", on=is_math, required=True)
def inline_math(function: Function, context: Context) -> None:
    """Marks libdevice's functions for inlining."""
    function.attributes.discard("noinline")
    function.attributes.add("alwaysinline")


@transform("fold-approximations", required=True)
def fold_approximations(function: Function, context: Context) -> None:
    """Gives an approximation of constants its exact result, as nvcc does: `41.f / 41` is 1.

    A division by a power of two becomes a product.
    """
    calls = [each for each in function.calls(*_APPROXIMATED) if each.callee in _APPROXIMATED]
    results = Constants(_APPROXIMATED).folded(calls)
    for call, result in results.items():
        context.fired(call, "its operands are constants, and its result exact")
        function.replace_uses(call.name, result.text)
        call.erase()
    for call in (each for each in calls if each not in results and each.calls(_DIVISION)):
        dividend, by = call.operands[0].bare, call.operands[1].real or 0
        if abs(math.frexp(by)[0]) == 0.5 and LEAST_NORMAL <= abs(by) <= 1 / LEAST_NORMAL:
            context.fired(call, "the division by a power of two is a product")
            call.body = f"fmul {dividend}, {literal(call.type, 1 / by).text}"


def _flushed(number: float) -> float:
    return number if abs(number) >= LEAST_NORMAL else math.copysign(0, number)


@transform("fuse-reciprocals", on=is_not_math, required=True)
def fuse_reciprocals(function: Function, context: Context) -> None:
    """Under -prec-div=false, makes `rcp` of 1/x and `rsqrt` of 1/sqrt.approx(x), as nvcc does.

    `div.approx`, which is `__fdividef`, stays: it gives zero for a divisor above 2^126.
    """
    calls = [each for each in function.calls(_DIVISION) if each.operands[0].real == 1]
    definitions = function.definitions() if calls else {}
    for call in calls:
        context.fired(call, "the division is a reciprocal")
        flush, divisor = (call.callee or "").removeprefix(_DIVISION), call.operands[1]
        if (root := definitions.get(divisor.text)) and root.callee in _ROOTS:
            rsqrt = f"llvm.nvvm.rsqrt.approx{flush}.f"
            call.body = Builder(call, "").calling(rsqrt, "float", root.operands[0])
        else:
            call.body = f'call float asm "rcp.approx{flush}.f32 $0, $1;", "=f,f"({divisor})'
            call.call_attributes = Attributes(PURE)
