"""Negates 16-bit integers in 32 bits.

LLVM narrows arithmetic to 16 bits where nvcc does not. ptxas takes `neg.s16` and `abs.s16` never
to overflow, so that -32768 becomes +32768 for whatever widens or compares the result.
"""

import re

_NEGATION = re.compile(r"^\t(neg|abs)\.s16 \t(%rs\d+), (%rs\d+);$", re.MULTILINE)
_WIDENED = r"\t{ .reg .b32 %w; cvt.s32.s16 %w, \3; \1.s32 %w, %w; cvt.u16.u32 \2, %w; }"


def negate_in_32_bits(ptx: str) -> str:
    return _NEGATION.sub(_WIDENED, ptx) if ".s16 " in ptx else ptx
