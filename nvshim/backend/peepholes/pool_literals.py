"""Puts the double-precision literals of arithmetic in constant memory.

    add.f64 %rd2, %rd1, 0d3FB999999999999A;    =>    ld.const.b64 %literal0, [__nvshim_doubles+0];
                                                     add.f64 %rd2, %rd1, %literal0;

From sm_90 on, ptxas builds such a literal from two halves before each use, so that a step of a
polynomial takes three instructions. Read from constant memory, it takes two.

Legal because the table holds the same bits, nothing writes it, and it is made only where the bank
is known to have room.
"""

from nvshim.backend.peepholes import Remark, Wanted, permitted
from nvshim.config.unit import CodeOptions
from nvshim.formats import ptx
from nvshim.formats.ptx.listing import Listing, Site, substituted
from nvshim.toolkit.architectures import architecture

_TABLE = "__nvshim_doubles"
_ARITHMETIC = [f"{op}{mode}.f64" for op in ("fma", "mul", "add", "sub") for mode in ("", ".rn")]
_FEWEST = 6  # with fewer, the first miss in the constant cache costs more than they save
_MOST = 512  # 4 KB: a larger table would crowd the program's own constants out of that cache
_BANK_BYTES = 64 * 1024
_HEADER_END = ".address_size 64\n"


def pool_literals(text: str, options: CodeOptions, wanted: Wanted, remark: Remark) -> str:
    # The units of a device link share one bank, whose room is not known here.
    if not architecture(options.sm).splits_double_literals or options.relocatable:
        return text
    # The table is the whole unit's, so that switching one function off changes no other.
    listing = Listing(text)
    uses = {site: found for site in listing.find(*_ARITHMETIC) if (found := _literals(site))}
    literals = dict.fromkeys(each for found in uses.values() for each in found)
    offsets = {literal: 8 * at for at, literal in enumerate(literals)}
    if not _FEWEST <= len(offsets) <= _MOST or 8 * len(offsets) > _room(text):
        return text
    edits = ((site, _reading(site, offsets)) for site in uses)
    if not (kept := list(permitted(listing, edits, wanted, remark, "uses of literals pooled"))):
        return text
    values = ", ".join(f"0x{literal[2:]}" for literal in offsets)
    table = f".const .align 8 .b64 {_TABLE}[{len(offsets)}] = {{{values}}};\n"
    return listing.edited(kept).replace(_HEADER_END, _HEADER_END + table, 1)


def _literals(site: Site) -> list[str]:
    """One whose low half is zero fits in the instruction."""
    doubles = (each for each in site.operands if each.startswith("0d") and len(each) == 18)
    return [each for each in doubles if not each.endswith("00000000")]


def _reading(site: Site, offsets: dict[str, int]) -> str:
    reads: list[str] = []

    def read(word: str) -> str:
        if word not in offsets:
            return word
        name = f"%literal{len(reads)}"
        reads.append(f".reg .b64 {name}; ld.const.b64 {name}, [{_TABLE}+{offsets[word]}];")
        return name

    arguments = substituted(site.arguments, read)
    return f"{{ {' '.join(reads)} {site.opcode}{site.gap}{arguments}; }}"


def _room(text: str) -> int:
    variables = ptx.parse(text).variables
    if _TABLE in variables:  # lifted from nvshim's own PTX
        return 0
    constants = [each for each in variables.values() if each.space == "const"]
    return _BANK_BYTES - sum(each.size + each.align for each in constants)
