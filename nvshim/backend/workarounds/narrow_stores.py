"""Makes the truncation in a narrow store explicit.

LLVM keeps floats in untyped registers and stores their low bits straight from there. ptxas takes
such a register to hold a float, and converts its value to an integer where it should cut it.
"""

import re
from functools import partial

_STORE = re.compile(
    r"^\t(?P<head>st(?:\.[\w:]+)*\.[bus](?P<width>8|16|32) \t\[[^\]]*\], )(?P<values>[^;\n]*);$",
    re.MULTILINE,
)
_HALF = re.compile(r"\.b?f16")
_REGISTER = re.compile(r"%(rs|r|rd)\d+")
_WIDTHS = {"rs": 16, "r": 32, "rd": 64}


def cut_before_storing(ptx: str) -> str:
    # Cutting a byte from 16 bits costs an instruction, and only half precision makes it needed.
    return _STORE.sub(partial(_rewrite, narrowest_float=16 if _HALF.search(ptx) else 32), ptx)


def _rewrite(store: re.Match[str], narrowest_float: int) -> str:
    width = int(store["width"])
    holder = max(width, 16)
    cuts: list[str] = []

    def cut(register: re.Match[str]) -> str:
        held = _WIDTHS[register[1]]
        if held <= width or held < narrowest_float:
            return register[0]
        name, source = f"%cut{len(cuts)}", held if held > holder else width
        cuts.append(f".reg .b{holder} {name}; cvt.u{holder}.u{source} {name}, {register[0]};")
        return name

    values = _REGISTER.sub(cut, store["values"])
    return f"\t{{ {' '.join(cuts)} {store['head']}{values}; }}" if cuts else store[0]
