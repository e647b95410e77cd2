"""The device link under -dlto: merges and optimises the units' bitcode, then runs nvlink."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nvshim import process
from nvshim.device import backend
from nvshim.device.assemble import assemble, newest_ptx_version
from nvshim.errors import report
from nvshim.formats import container, fatbin
from nvshim.formats.arch import Arch
from nvshim.formats.binary import raw, text
from nvshim.formats.container import Part
from nvshim.ir import llvm
from nvshim.link import inputs, merge, stand_ins
from nvshim.link.command import Argument, Nvlink
from nvshim.link.inputs import Inputs, LinkUnit
from nvshim.settings import Settings
from nvshim.toolchain import Toolchain
from nvshim.unit import CodeOptions

__all__ = ["link_time_optimize"]

_EMPTY_PTX = ".version {}.{}\n.target {arch}\n.address_size 64\n"


def link_time_optimize(
    command: Sequence[str], output: Path, scratch: Path, settings: Settings, toolchain: Toolchain
) -> int:
    """Do the work of an `nvlink -dlto` step, and return nvlink's exit status."""
    nvlink = Nvlink.parse(command)
    files, arguments = _read_inputs(nvlink)
    parts = [part for _, path in arguments if path for part in files[path]]
    found = inputs.sort(parts, nvlink.arch)
    merger, copies = merge.Merger(), {}
    if found.units:
        ir = _whole_program(found, merger, nvlink)
        options = _options(found.units, nvlink)
        merged, empty = _compile(ir, options, output, scratch, settings, toolchain)
        copies = stand_ins.write(files, found.units, merged, empty, scratch)
    elif settings.transforms:
        report("note", "no input to this link has bitcode from -dlto, so no link pass runs")
    words = [nvlink.program]
    for argument, path in arguments:
        if path in copies:
            words.append(str(copies[path]))
        elif argument.option == "nvvmpath" and found.needs_nvidia_lto:
            words.append(f"-nvvmpath={_nvvm_folder(Path(argument.value), scratch, toolchain)}")
        elif found.needs_nvidia_lto or not argument.is_for_lto:
            words += argument.words
    result = process.capture(words)
    carrier = found.units[0].part if found.units else None
    sys.stdout.buffer.write(result.stdout)
    sys.stderr.buffer.write(raw(_retell(text(result.stderr), copies, carrier, merger.unit_of)))
    return result.returncode if result.returncode >= 0 else 128 - result.returncode


def _read_inputs(
    nvlink: Nvlink,
) -> tuple[dict[Path, list[Part]], list[tuple[Argument, Path | None]]]:
    """Each input's parts, and the arguments with the file that each names.

    Like nvlink, this takes every member of an archive, and a repeated archive once.
    """
    files: dict[Path, list[Part]] = {}
    arguments, archives = [], set()
    for argument in nvlink.arguments:
        path = nvlink.file_of(argument)
        if path and path.resolve() in archives:
            continue
        if path:
            files[path] = container.read(path)
            if any(part.member is not None for part in files[path]):
                archives.add(path.resolve())
        arguments.append((argument, path))
    return files, arguments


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


def _compile(
    ir: str,
    options: CodeOptions,
    output: Path,
    scratch: Path,
    settings: Settings,
    toolchain: Toolchain,
) -> tuple[bytes, bytes]:
    """The fatbin of the merged module, and an empty one for the same architecture."""
    arch, version = Arch.parse(str(options.ptxas_arch)), newest_ptx_version(toolchain.ptxas)

    def packed(ptx: str, ptxas_options: Sequence[str], cubin: Path) -> bytes:
        if not cubin.exists():
            source = cubin.with_suffix(".ptx")
            source.write_bytes(raw(ptx))
            assemble(toolchain.ptxas, source, arch, ptxas_options, cubin)
        return fatbin.write([fatbin.cubin_entry(cubin.read_bytes(), arch, fatbin.Style())])

    ptx = backend.compile_linked(ir, options, output, version, scratch, settings, toolchain)
    empty = _EMPTY_PTX.format(*version, arch=arch)
    return (
        packed(ptx, options.ptxas_options, scratch / "final.cubin"),  # tuning may have left it
        packed(empty, ["--compile-only"], scratch / "empty.cubin"),
    )


def _nvvm_folder(planned: Path, scratch: Path, toolchain: Toolchain) -> Path:
    """nvlink loads lib64/libnvvm.so from this folder, but NVIDIA's wheels keep it elsewhere."""
    elsewhere = sorted(toolchain.top.glob("lib*/libnvvm.so*"))
    if (planned / "lib64/libnvvm.so").exists() or not elsewhere:
        return planned
    (scratch / "nvvm/lib64").mkdir(parents=True)
    (scratch / "nvvm/lib64/libnvvm.so").symlink_to(elsewhere[0].absolute())
    return scratch / "nvvm"


def _retell(
    messages: str,
    copies: Mapping[Path, Path],
    carrier: Part | None,
    unit_of: Callable[[str], str | None],
) -> str:
    """nvlink's messages, naming the user's files, and for merged code the unit that is meant."""
    if carrier is None:
        return messages
    carried = f"'{copies[carrier.path]}{f':{carrier.member}' if carrier.member else ''}'"
    lines = []
    for line in messages.splitlines(keepends=True):
        unit = next(filter(None, map(unit_of, re.findall(r"'([^']+)'", line))), None)
        lines.append(line.replace(carried, f"'{unit}'") if unit else line)
    messages = "".join(lines)
    for original, copy in copies.items():
        messages = messages.replace(str(copy), str(original))
    return messages
