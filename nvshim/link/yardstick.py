"""What `nvcc -dlto` would make of a link, from the LTO-IR that cicc wrote for each unit."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from nvshim.backend import entries
from nvshim.backend.call_graph import SYSTEM_CALLS, PtxCallGraph, graph_of
from nvshim.backend.waiting import Waits
from nvshim.formats.arch import Arch
from nvshim.formats.cubin import Cubin
from nvshim.link.inputs import LinkUnit
from nvshim.link.linker import Linker
from nvshim.pipeline.guarantees import DEFAULT_STACK
from nvshim.pipeline.trials import Reference
from nvshim.support import process
from nvshim.support.demangle import demangle
from nvshim.toolkit import architectures


def nvcc_code(units: Sequence[LinkUnit], linker: Linker) -> dict[LinkUnit, bytes]:
    """The fatbin that nvcc would have given each unit, of those that carry its LTO-IR."""
    fatbins = {unit: _fatbin(unit, linker) for unit in units if unit.ir.nvcc_ir}
    return {unit: fatbin for unit, fatbin in fatbins.items() if fatbin}


def _fatbin(unit: LinkUnit, linker: Linker) -> bytes | None:
    options, ir, output = (
        unit.ir.options,
        linker.scratch / "unit.ltoir",
        linker.scratch / "unit.fat",
    )
    ir.write_bytes(unit.ir.nvcc_ir)
    cicc = [f"-maxreg {options.max_registers}"] * bool(options.max_registers)
    cicc += ["-generate-line-info"] * options.line_info
    modes = ("ftz", "prec_div", "prec_sqrt", "fmad")
    cicc += [f"-{mode}={int(getattr(options, mode))}" for mode in modes]
    ptxas = [each for each in options.ptxas_options if each != "-m64"] or ["--compile-only"]
    result = process.capture(
        [
            *(linker.toolchain.ptxas.with_name("fatbinary"), "-64", "--device-c"),
            *(f"--cmdline={' '.join(ptxas)} ", f"--cicc-cmdline={' '.join(cicc)} "),
            f"--image3=kind=nvvm,sm={options.arch.removeprefix('sm_')},file={ir}",
            f"--create={output}",
        ]
    )
    return None if result.returncode else output.read_bytes()


def reference(units: Sequence[LinkUnit], linker: Linker) -> Reference | None:
    """The PTX that NVIDIA's optimiser makes of these units."""
    file, code = linker.scratch / "reference.ptx", nvcc_code(units, linker)
    if len(code) < len(units):
        return None
    outcome = linker.run(code, with_lto=True, instead=["--emit-ptx", "-o", str(file)])
    if outcome.status or not file.exists():
        return None
    module = graph_of(file.read_text("utf-8", "surrogateescape")).module
    # nvlink assembles it as a whole program if no other code takes part.
    outside = {name for name, each in module.functions.items() if not each.is_defined}
    is_partial = b"partial LTO" in outcome.stderr or not linker.nvlink.is_whole_program
    return Reference(file, is_partial or bool(outside - SYSTEM_CALLS))


def has_unbounded_stack(linked: Path) -> bool:
    return any(each.stack is None for each in Cubin(linked.read_bytes()).kernels)


def shortfalls(
    ours: Path, theirs: Path, merged: PtxCallGraph, arch: Arch, cooperative: bool
) -> Iterator[str]:
    """Compares two linked cubins, for kernels whose code no one compile saw as a whole."""
    chip, waits = architectures.architecture(arch.sm), Waits(merged)
    twins = {each.symbol: each for each in Cubin(theirs.read_bytes()).kernels}
    for kernel in Cubin(ours.read_bytes()).kernels:
        if not (twin := twins.get(kernel.symbol)) or not (kernel.registers and twin.registers):
            continue
        name, function = demangle(kernel.symbol), merged.defined.get(kernel.symbol)
        block = entries.block_bound(function) if function else architectures.WARPS_IN_BLOCK
        warps = min(architectures.largest_block(twin.registers), block)
        if cooperative or function is None or waits.may_wait(kernel.symbol):
            warps = chip.resident_warps(twin.registers, block)
        if kernel.registers > architectures.registers_for(warps):
            yield f"{name} has {kernel.registers} registers against {twin.registers}"
        elif kernel.stack is None:  # so the driver makes no room for what is known of it
            if (twin.stack or 0) > DEFAULT_STACK:
                yield f"{name} has a stack of unknown depth, against {twin.stack} bytes"
        elif kernel.stack > max(DEFAULT_STACK, twin.stack or 0):
            yield f"{name} has {kernel.stack} bytes of stack against {twin.stack or 0}"
