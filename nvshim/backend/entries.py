"""What tuning reads from, and changes in, the kernels of PTX."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from string import digits

from nvshim.backend.call_graph import PtxCallGraph, graph_of, instructions
from nvshim.backend.loops import body_and_loops
from nvshim.formats import ptx
from nvshim.formats.ptx.listing import Listing
from nvshim.formats.ptx.operands import Name
from nvshim.toolkit.architectures import WARP, WARPS_IN_BLOCK

_LIMITS = ("maxnreg", "maxntid", "reqntid", "minnctapersm")
_TILE = 16  # products: four values by four
_LINE_LABEL = r"\n\$L__(?:tmp|func_begin|func_end)\d+:"
_LINE_TABLE = rf"\n\t\.(?:loc\t.*|file\t.*|section\t\.debug_str\s*\{{[^}}]*\}})|{_LINE_LABEL}"


def size(function: ptx.Function) -> int:
    """In statements, which neither line information nor long names add to."""
    return function.text.count(";")


def has_limits(kernel: ptx.Function) -> bool:
    return any(name in kernel.directives for name in _LIMITS)


def block_bound(kernel: ptx.Function) -> int:
    """The largest block that its launch bounds allow, in warps."""
    bounds = kernel.directives.get("reqntid") or kernel.directives.get("maxntid")
    threads = math.prod(map(int, bounds)) if bounds else WARP * WARPS_IN_BLOCK
    return min(-(-threads // WARP), WARPS_IN_BLOCK)


def _operations(kernel: ptx.Function) -> Iterator[list[str]]:
    return (each.opcode.split(".") for each in instructions(kernel))


def has_barrier(kernel: ptx.Function) -> bool:
    return any(
        words[0] in ("bar", "barrier") and "sync" in words and "warp" not in words
        for words in _operations(kernel)
    )


def reduces_any_block(kernel: ptx.Function) -> bool:
    """Shuffles and barriers in a block of unknown size, which then tends to be the largest."""
    operands = (operand for each in instructions(kernel) for operand in each.operands)
    return (
        any(words[0] == "shfl" for words in _operations(kernel))
        and has_barrier(kernel)
        and any(isinstance(each, Name) and each.text.startswith("%ntid") for each in operands)
    )


def most_loads_in_a_loop(kernel: ptx.Function, at_least: int = 1) -> int:
    """Those worth starting early, between a label and a branch back to it. Fewer may count as 0.

    Loads from shared memory are, if there is arithmetic to do meanwhile. In a product of tiles they
    set the pace themselves.
    """
    text = kernel.text
    if "bra" not in text or text.count("ld.global") + text.count("ld.shared") < at_least:
        return 0  # without parsing it
    body, loops = body_and_loops(kernel)
    most, kinds = 0, [_kind(each.opcode.split(".")) for each in body]
    for inside in (Counter(kinds[loop]) for loop in loops):
        is_busy = 2 * inside["arithmetic"] > 3 * inside["shared"]
        most = max(most, inside["global"] + inside["shared"] * is_busy)
    return most


def has_register_tile(kernel: ptx.Function) -> bool:
    """Whether a loop is mostly products of a few values from shared memory, each with each.

    Such a loop already runs at the pace of the arithmetic, with as many registers as fit.
    """
    if "ld.shared" not in kernel.text or kernel.text.count("fma.") < _TILE:
        return False  # without parsing it
    body, loops = body_and_loops(kernel)
    for inside in (body[loop] for loop in loops):
        loads = sum(each.opcode.startswith("ld.shared") for each in inside)
        products = [each.operands[1:3] for each in inside if each.opcode.startswith("fma.")]
        factors = {factor for pair in products for factor in pair}
        is_dense = 2 * len(products) > len(inside) and len(products) >= 2 * len(factors)
        if loads and len(products) >= _TILE and is_dense:
            return True
    return False


def _kind(words: list[str]) -> str:
    """For a load, the space that it reads."""
    if words[0] == "ld":
        return words[1].partition("::")[0]
    return "arithmetic" if words[-1] in ("f32", "f64") else ""


def with_register_limits(text: str, limits: Mapping[str, int]) -> str:
    """Give kernels a `.maxnreg`, in place of any that they have.

    ptxas ignores `setmaxnreg` unless there is a limit, and then it may wait for ever.
    """
    if not limits:
        return text
    lines, graph = text.split("\n"), graph_of(text)
    for kernel in graph.module.kernels:
        if kernel.name in limits and kernel.source and not _moves_registers(kernel, graph):
            brace = kernel.source.line - 1
            for at in range(kernel.line - 1, brace):
                before, _, after = lines[at].partition(".maxnreg")
                lines[at] = before + after.lstrip().lstrip(digits)
            lines[brace] = lines[brace].replace("{", f".maxnreg {limits[kernel.name]}\n{{", 1)
    return "\n".join(lines)


def _moves_registers(kernel: ptx.Function, graph: PtxCallGraph) -> bool:
    return any(
        words[0] == "setmaxnreg"
        for each in graph.code(kernel.name)
        if "setmaxnreg" in each.text
        for words in _operations(each)
    )


def without_lines(text: str) -> str:
    """cicc's PTX as it is without -lineinfo."""
    return re.sub(_LINE_TABLE, "", text) if "\n\t.file\t" in text else text


def without_line_labels(text: str) -> str:
    """Only -G refers to these labels of LLVM's, and ptxas schedules otherwise around each."""
    return text if ".debug_info" in text else re.sub(_LINE_LABEL, "", text)


def without_unrolling(text: str) -> str:
    """Forbid ptxas to unroll a loop that starts at any of LLVM's blocks."""
    listing = Listing(text)
    blocks = (each for each in listing.scan("bra") if each.label.startswith("$L__BB"))
    return listing.edited((each, f'{each.label}:\n\t.pragma "nounroll";') for each in blocks)
