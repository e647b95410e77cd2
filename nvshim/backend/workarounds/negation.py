"""Negates 16-bit integers in 32 bits.

LLVM narrows arithmetic to 16 bits where nvcc does not. ptxas takes `neg.s16` and `abs.s16` never
to overflow, so that -32768 becomes +32768 for whatever widens or compares the result.
"""

from nvshim.formats.ptx.listing import Listing

_WIDENED = "{{ .reg .b32 %w; cvt.s32.s16 %w, {2}; {0}.s32 %w, %w; cvt.u16.u32 {1}, %w; }}"


def negate_in_32_bits(ptx: str) -> str:
    listing = Listing(ptx)
    return listing.edited(
        (each, _WIDENED.format(each.opcode.removesuffix(".s16"), *each.operands))
        for each in listing.find("neg.s16", "abs.s16")
        if each.is_generated and each.operands[1].startswith("%")
    )
