"""Replaces NVVM's `fabs` with LLVM's, which LLVM knows is never negative.

    call @llvm.nvvm.fabs.f64(%x)    =>    call @llvm.fabs.f64(%x)

That decides many tests within `powf` and its kin.

Legal because NVVM's differs only in leaving a NaN's bits open, and in keeping denormals under
-ftz, where that of floats stays.
"""

from dataclasses import replace

from nvshim.ir.model import Function
from nvshim.transforms.transform import Context, transform


@transform("expose-fabs")
def expose_fabs(function: Function, context: Context) -> None:
    widths = (64,) if context.options.ftz else (64, 32)
    calls = function.calls(*(f"llvm.nvvm.fabs.f{bits}" for bits in widths))
    for call in calls:
        own = function.module.declare(f"llvm.fabs.f{call.type.bits}", call.type, [call.type])
        call.call = replace(call.call, target=own.reference)
    if calls:
        context.fired(calls[0], f"absolute values that LLVM can reason about: {len(calls)}")
