"""Aligns local arrays to 16 bytes, so that those left in memory are filled and read as vectors.

    %a = alloca [8 x float], align 4    =>    %a = alloca [8 x float], align 16

Legal because no other thread can see a local, and no program can rely on a poor alignment.
"""

from nvshim.analysis.affine import WIDEST
from nvshim.ir.model import Function
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.libdevice import is_not_math


@transform(
    "align-arrays",
    on=lambda f: is_not_math(f) and not f.name.startswith("__internal_"),
    at_any_size=True,
)
def align_arrays(function: Function, context: Context) -> None:
    for each in function.find("alloca"):
        is_large = function.module.types.layout(each.named_type).size >= WIDEST
        if is_large and each.alignment < WIDEST and each.block is function.blocks[0]:
            context.fired(each, f"a local array is aligned to {WIDEST} bytes")
            each.alignment = WIDEST
