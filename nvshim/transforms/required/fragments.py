"""Expands the copies through which the unnamed remainder of a small struct would stay in memory."""

from nvshim.ir.model import Function
from nvshim.transforms.expand_copies import expand, expandable
from nvshim.transforms.transform import Context, transform

_PIECE = ".sroa."  # in the names that SROA gives
_SMALL_STRUCT = 32  # bytes, which are worth eight registers


@transform("expand-fragments", required=True)
def expand_fragments(function: Function, context: Context) -> None:
    pieces = [each for each in function.find("alloca") if _PIECE in each.name]
    if not any(each.named_type.kind in ("array", "struct") for each in pieces):
        return
    for call in expandable(function):
        to, source, size, _ = call.operands
        if _PIECE in to.text + source.text and (size.integer or 0) <= _SMALL_STRUCT:
            context.fired(call, "part of a struct is copied through registers")
            expand(call)
