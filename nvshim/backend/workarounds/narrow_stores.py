"""Makes the truncation in a narrow store explicit.

LLVM keeps floats in untyped registers and stores their low bits straight from there. ptxas takes
such a register to hold a float, and converts its value to an integer where it should cut it.
"""

from nvshim.formats.ptx.listing import Listing, Site, register_class, substituted

_STORED = {f"{kind}{width}": width for kind in "bus" for width in (8, 16, 32)}
_HELD = {"%rs": 16, "%r": 32, "%rd": 64}


def cut_before_storing(ptx: str) -> str:
    # Cutting a byte from 16 bits costs an instruction, and only half precision makes it needed.
    narrowest_float = 16 if ".f16" in ptx or ".bf16" in ptx else 32
    listing = Listing(ptx)
    stores = (each for each in listing.find("st.") if each.is_generated)
    return listing.edited((each, new) for each in stores if (new := _cut(each, narrowest_float)))


def _cut(store: Site, narrowest_float: int) -> str | None:
    if not (width := _STORED.get(store.opcode.rpartition(".")[2], 0)):
        return None
    holder = max(width, 16)
    cuts: list[str] = []

    def cut(word: str) -> str:
        held = _HELD.get(register_class(word), 0)
        if held <= width or held < narrowest_float:
            return word
        name, source = f"%cut{len(cuts)}", held if held > holder else width
        cuts.append(f".reg .b{holder} {name}; cvt.u{holder}.u{source} {name}, {word};")
        return name

    address, *values = store.operands
    kept = substituted(", ".join(values), cut)
    return f"{{ {' '.join(cuts)} {store.opcode} \t{address}, {kept}; }}" if cuts else None
