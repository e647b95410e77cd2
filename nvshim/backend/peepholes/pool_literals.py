"""Puts the double-precision literals of arithmetic in constant memory.

From sm_90 on, ptxas builds such a literal from two halves before each use, so that a step of a
polynomial takes three instructions. Read from constant memory, it takes two.
"""

import re

from nvshim.config.unit import CodeOptions
from nvshim.formats import ptx
from nvshim.toolkit.architectures import architecture

_TABLE = "__nvshim_doubles"
_ARITHMETIC = re.compile(r"^\t(?:fma|mul|add|sub)(?:\.rn)?\.f64\s.*0d.*;$", re.MULTILINE)
# One whose low half is zero fits in the instruction.
_LITERAL = re.compile(r"\b0d([0-9A-F]{8}(?!0{8})[0-9A-F]{8})\b")
_FEWEST, _MOST = 6, 512  # with few, the first miss in the constant cache costs more than they save
_BANK_BYTES = 64 * 1024
_HEADER_END = ".address_size 64\n"


def pool_doubles(text: str, options: CodeOptions) -> str:
    # The units of a device link share one bank, whose room is not known here.
    if not architecture(options.sm).splits_double_literals or options.relocatable:
        return text
    literals = [bits for line in _ARITHMETIC.findall(text) for bits in _LITERAL.findall(line)]
    offsets = {bits: 8 * at for at, bits in enumerate(dict.fromkeys(literals))}
    if not _FEWEST <= len(offsets) <= _MOST or 8 * len(offsets) > _room(text):
        return text

    def read_from_table(line: re.Match[str]) -> str:
        reads: list[str] = []

        def read(literal: re.Match[str]) -> str:
            name = f"%literal{len(reads)}"
            address = f"[{_TABLE}+{offsets[literal[1]]}]"
            reads.append(f".reg .b64 {name}; ld.const.b64 {name}, {address};")
            return name

        instruction = _LITERAL.sub(read, line[0].strip())
        return f"\t{{ {' '.join(reads)} {instruction} }}" if reads else line[0]

    values = ", ".join(f"0x{bits}" for bits in offsets)
    table = f".const .align 8 .b64 {_TABLE}[{len(offsets)}] = {{{values}}};\n"
    return _ARITHMETIC.sub(read_from_table, text).replace(_HEADER_END, _HEADER_END + table, 1)


def _room(text: str) -> int:
    variables = ptx.parse(text).variables
    if _TABLE in variables:  # lifted from nvshim's own PTX
        return 0
    constants = [each for each in variables.values() if each.space == "const"]
    return _BANK_BYTES - sum(each.size + each.align for each in constants)
