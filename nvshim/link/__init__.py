"""The device link under -dlto: merges and optimises the units' bitcode, then runs nvlink."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from nvshim.backend.call_graph import graph_of
from nvshim.config.settings import Settings
from nvshim.config.unit import CodeOptions
from nvshim.device import backend
from nvshim.device.assemble import assemble, newest_ptx_version
from nvshim.device.isolation import isolated
from nvshim.formats import fatbin
from nvshim.formats.arch import Arch
from nvshim.formats.binary import raw, text
from nvshim.formats.container import Part
from nvshim.ir import llvm
from nvshim.link import inputs, merge, yardstick
from nvshim.link.command import Nvlink
from nvshim.link.inputs import Inputs, LinkUnit
from nvshim.link.linker import Linker, Outcome
from nvshim.pipeline.trials import Job
from nvshim.support.errors import Unsupported, report
from nvshim.toolkit.toolchain import Toolchain

_STACK_WARNING = b"cannot be statically determined"
_EMPTY_PTX = ".version {}.{}\n.target {arch}\n.address_size 64\n"


def link_time_optimize(
    command: Sequence[str], output: Path, scratch: Path, settings: Settings, toolchain: Toolchain
) -> int:
    """Do the work of an `nvlink -dlto` step, and return nvlink's exit status."""
    linker = Linker(Nvlink.parse(command), scratch, toolchain)
    found, merger = inputs.sort(linker.parts, linker.nvlink.arch), merge.Merger()
    carrier = None
    if not found.units:
        if settings.passes:
            report("note", "no input to this link has bitcode from -dlto, so no link pass runs")
        outcome = linker.run({}, found.needs_nvidia_lto)
    else:
        try:
            outcome = _link_merged(found, merger, linker, output, settings)
            carrier = found.units[0].part
        except Unsupported as reason:
            if _needs_ir(settings):
                raise
            code = yardstick.nvcc_code(_unchanged(found), linker)
            route = "NVIDIA's link-time optimiser" if code else "its units' ordinary code"
            report("note", f"{output.name} ({linker.nvlink.arch}) uses {route}: {reason}")
            outcome = linker.run(code, found.needs_nvidia_lto or bool(code))
    sys.stdout.buffer.write(outcome.stdout)
    messages = _retell(text(outcome.stderr), outcome.copies, carrier, merger.unit_of)
    sys.stderr.buffer.write(raw(messages))
    return outcome.status


def _needs_ir(settings: Settings) -> bool:
    return settings.transforms_ir or bool(settings.override_ir)


def _unchanged(found: Inputs) -> list[LinkUnit]:
    """The units that nvcc's code may stand in for, since no pass or edit changed them."""
    return [unit for unit in (*found.units, *found.left_out) if not unit.ir.changed]


def _link_merged(
    found: Inputs, merger: merge.Merger, linker: Linker, output: Path, settings: Settings
) -> Outcome:
    """Raises Unsupported if the result might not launch wherever nvcc's does."""
    nvlink, units, toolchain = linker.nvlink, found.units, linker.toolchain
    options, version = _options(units, nvlink), newest_ptx_version(toolchain.ptxas)
    settings = replace(
        settings,
        disabled=(*(each for unit in units for each in unit.ir.disabled), *settings.disabled),
        levels=(*(each for unit in units for each in unit.ir.levels), *settings.levels),
    )
    job = Job(
        *(options, settings, version, toolchain.ptxas, linker.scratch),
        title=f"{output.name} ({options.arch})",
        reference=partial(yardstick.reference, units, linker),
        is_link=True,
        may_refuse=not _needs_ir(settings),
        cooperative=any(unit.ir.cooperative for unit in (*units, *found.left_out)),
    )
    ir = _whole_program(found, merger, nvlink)
    file = linker.scratch / "linked.ptx"

    def compile_linked() -> None:
        is_changed = any(unit.ir.changed for unit in units)
        file.write_bytes(raw(backend.compile_linked(ir, job, output, is_changed, toolchain)))

    if job.may_refuse and settings.frontend == "auto":
        isolated(compile_linked)
    else:
        compile_linked()
    ptx = text(file.read_bytes())
    merged, empty = _fatbins(ptx, job)
    link = partial(
        linker.run, dict.fromkeys(units, empty) | {units[0]: merged}, found.needs_nvidia_lto
    )
    outcome, reason = _compared(link, ptx, found, linker, job)
    if reason and job.may_refuse:
        raise Unsupported(reason)
    if reason:
        report("warning", f"{job.title} may fail to launch or link: {reason}")
    return outcome


def _compared(
    link: Callable[..., Outcome], ptx: str, found: Inputs, linker: Linker, job: Job
) -> tuple[Outcome, str | None]:
    """Links, and says how the result falls short of the link that would take its place."""
    nvlink, outcome = linker.nvlink, link()
    ours, theirs = Path(nvlink.values("o")[-1]), linker.scratch / "reference.linked.cubin"
    is_judged = not found.left_out and all(unit.ir.nvcc_ir for unit in found.units)
    if is_judged and not outcome.status and not yardstick.has_unbounded_stack(ours):
        return outcome, None
    code = yardstick.nvcc_code(_unchanged(found), linker)
    other = linker.run(code, found.needs_nvidia_lto or bool(code), ["-o", str(theirs)])
    if other.status:
        return outcome, None
    # Where nvlink assembles a whole program, it says nothing of a recursion.
    if _STACK_WARNING in outcome.stderr and _STACK_WARNING not in other.stderr:
        outcome = link(also=["--suppress-stack-size-warning"])
    if outcome.status:
        return outcome, "the merged code does not link with the rest"
    faults = yardstick.shortfalls(ours, theirs, graph_of(ptx), nvlink.arch, job.cooperative)
    return outcome, next(faults, None)


def _whole_program(found: Inputs, merger: merge.Merger, nvlink: Nvlink) -> str:
    for unit in found.units:
        merger.add(unit.part.name, llvm.from_bitcode(unit.ir.bitcode))
    module = merger.merged()
    if found.outside_symbols is not None and nvlink.is_whole_program:
        merge.internalize(module, found.outside_symbols)
    return str(module)


def _options(units: Sequence[LinkUnit], nvlink: Nvlink) -> CodeOptions:
    every = [unit.ir.options for unit in units]
    archs = [nvlink.arch, *(Arch.parse(options.arch) for options in every)]
    arch = Arch(nvlink.arch.sm, max(arch.specificity for arch in archs))
    shared = inputs.shared_options(every[0])
    line_info = any(options.line_info for options in every)
    limits = [shared.max_registers, *map(int, nvlink.values("maxrregcount"))]
    return replace(
        shared,
        arch=str(arch),
        ptxas_arch=str(nvlink.arch),
        line_info=line_info,
        fast_compile=["0", *nvlink.values("Ofc")][-1],
        max_registers=limits[-1],
        ptxas_options=(
            *("-m64", "--compile-only", *["--generate-line-info"] * line_info),
            *_last_of_each([*shared.ptxas_options, *nvlink.ptxas_options]),
        ),
    )


def _last_of_each(options: Sequence[str]) -> list[str]:
    """Drops a `-name=value` that comes again later, since ptxas warns of two values."""
    last = {option.partition("=")[0]: option for option in options if "=" in option}
    return [o for o in options if "=" not in o] + list(last.values())


def _fatbins(ptx: str, job: Job) -> tuple[bytes, bytes]:
    """That of the merged module, which the first unit carries, and an empty one for the others."""
    options, scratch, arch = job.options, job.scratch, Arch.parse(str(job.options.ptxas_arch))

    def packed(ptx: str, ptxas_options: Sequence[str], cubin: Path) -> bytes:
        if not cubin.exists():
            source = cubin.with_suffix(".ptx")
            source.write_bytes(raw(ptx))
            assemble(job.ptxas, source, arch, ptxas_options, cubin)
        return fatbin.write([fatbin.cubin_entry(cubin.read_bytes(), arch, fatbin.Style())])

    empty = _EMPTY_PTX.format(*job.ptx_version, arch=arch)
    return (
        packed(ptx, options.ptxas_options, scratch / "final.cubin"),  # tuning may have left it
        packed(empty, ["--compile-only"], scratch / "empty.cubin"),
    )


def _retell(
    messages: str,
    copies: Mapping[Path, Path],
    carrier: Part | None,
    unit_of: Callable[[str], str | None],
) -> str:
    """nvlink's messages, naming the user's files, and for merged code the unit that is meant."""
    if carrier:
        carried = f"'{copies[carrier.path]}{f':{carrier.member}' if carrier.member else ''}'"
        lines = []
        for line in messages.splitlines(keepends=True):
            unit = next(filter(None, map(unit_of, re.findall(r"'([^']+)'", line))), None)
            lines.append(line.replace(carried, f"'{unit}'") if unit else line)
        messages = "".join(lines)
    for original, copy in copies.items():
        messages = messages.replace(str(copy), str(original))
    return messages
