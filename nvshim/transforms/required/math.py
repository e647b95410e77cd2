"""When libdevice's functions are inlined, and what nvcc makes of approximate division."""

from nvshim.ir.builder import Builder
from nvshim.ir.model import Attributes, Function
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.libdevice import is_math, is_not_math
from nvshim.transforms.utils.opaque import PURE

_DIVISION = "llvm.nvvm.div.full"
_ROOTS = ("llvm.nvvm.sqrt.approx.f", "llvm.nvvm.sqrt.approx.ftz.f")


@transform("keep-math-calls", on=is_math, required=True)
def keep_math_calls(function: Function, context: Context) -> None:
    """Leaves math as calls, so that passes see `__nv_sinf` and not its polynomial."""
    function.attributes.discard("alwaysinline")


@transform("inline-math", on=is_math, required=True)
def inline_math(function: Function, context: Context) -> None:
    """Marks libdevice's functions for inlining."""
    function.attributes.discard("noinline")
    function.attributes.add("alwaysinline")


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
