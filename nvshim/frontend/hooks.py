"""Compiles a .cu file of device hooks to IR."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from nvshim.config import cache, checkout, digests
from nvshim.config.setting_table import clean_environment
from nvshim.config.settings import Settings
from nvshim.config.unit import CiccRun, CodeOptions, Unit
from nvshim.frontend import compiled_hooks
from nvshim.frontend.choice import canonical_ir, read_reference
from nvshim.plan.dependencies import included
from nvshim.plan.parse import operand, parse_plan
from nvshim.plan.step import Kind
from nvshim.support import process
from nvshim.support.errors import NvshimError, Unsupported
from nvshim.toolkit.toolchain import Toolchain


def compile_hooks(
    path: Path, options: CodeOptions, settings: Settings, toolchain: Toolchain, scratch: Path
) -> str:
    """Canonical IR in which the file's functions are defined and external."""
    compile_ = partial(_compile, path, options, settings, toolchain, scratch)
    return compiled_hooks.once(path, options, scratch, compile_)


def _compile(
    path: Path, options: CodeOptions, settings: Settings, toolchain: Toolchain, scratch: Path
) -> tuple[str, set[Path]]:
    headers: set[Path] = set()
    command = _command(path, options, settings, toolchain, scratch)

    def compile_() -> str:
        unit = _unit(path, options, _run(path, [*command, *_keeping(scratch)]).stderr, scratch)
        assert unit.cicc
        headers.update(_headers(unit.cicc.preprocessed.read_bytes(), toolchain))
        return _translate(unit, toolchain)

    if not settings.cache:
        return compile_(), headers
    headers.update(_headers(text := _run(path, [*command, "-E"]).stdout, toolchain))
    key = repr(("hooks", options, digests.of_file(toolchain.nvcc)))
    text = text.replace(bytes(scratch), b"")
    return cache.remember_text(settings.cache, [key, text], compile_), headers


def _headers(preprocessed: bytes, toolchain: Toolchain) -> set[Path]:
    headers = {Path(name).resolve() for name in set(included(preprocessed))}
    return {each for each in headers if not each.is_relative_to(toolchain.include)}


def _translate(unit: Unit, toolchain: Toolchain) -> str:
    path, options = unit.source, unit.options
    keep_lines = options.debug or options.line_info
    reference = read_reference(unit)
    with suppress(Unsupported):
        return canonical_ir("source", unit, reference, keep_lines, Settings(), toolchain)
    try:
        return canonical_ir("ptx", unit, reference, keep_lines, Settings(), toolchain)
    except Unsupported as reason:
        raise NvshimError(f"cannot make IR of the hooks in {path}: {reason}") from reason


def _command(
    path: Path, options: CodeOptions, settings: Settings, toolchain: Toolchain, scratch: Path
) -> list[str | Path]:
    """Relocatable code keeps the functions that nothing in the file calls."""
    scratch.mkdir(parents=True, exist_ok=True)
    # nvcc hands its arguments to a shell, so the user's path stays out of them.
    source, folder = scratch / "hooks.cu", scratch / "folder"
    folder.unlink(missing_ok=True)
    folder.symlink_to(path.absolute().parent)
    name = os.fsencode(path.absolute()).replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    source.write_bytes(
        b'#line 1 "%s"\n%s' % (name, path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    )
    switches = {
        "-ftz": options.ftz,
        "-prec-div": options.prec_div,
        "-prec-sqrt": options.prec_sqrt,
        "-fmad": options.fmad,
    }
    return [
        *(toolchain.nvcc, "-rdc=true", f"-arch={options.arch}", "-I", folder, source),
        *(f"{switch}={str(on).lower()}" for switch, on in switches.items()),
        *(f"-I{_linked(each, scratch)}" for each in settings.include_folders),
        *settings.host_options,
    ]


def _linked(folder: Path, scratch: Path) -> Path:
    link = scratch / f"include-{digests.digest([checkout.relative(folder)])[:16]}"
    link.unlink(missing_ok=True)
    link.symlink_to(folder)
    return link


def _keeping(scratch: Path) -> list[str | Path]:
    return ["-cubin", "-v", "--keep", "--keep-dir", scratch, "-o", scratch / "hooks.cubin"]


def _run(path: Path, command: list[str | Path]) -> process.Finished:
    environment = {**clean_environment(), "NVCC_PREPEND_FLAGS": "", "NVCC_APPEND_FLAGS": ""}
    result = process.capture(command, env=environment)
    if result.returncode:
        messages = parse_plan(os.fsdecode(result.stderr), environment).messages
        raise NvshimError(f"the hooks in {path} do not compile:\n{messages.rstrip()}")
    return result


def _unit(path: Path, options: CodeOptions, printed: bytes, scratch: Path) -> Unit:
    plan = parse_plan(os.fsdecode(printed), os.environ)
    cicc = next(step.command for step in plan.steps if step.kind is Kind.CICC)
    lowered_c = Path(cicc.value("--gen_device_file_name") or "")
    return Unit(
        source=path.absolute(),
        output=path.absolute(),
        module_id="hooks",
        options=replace(options, relocatable=True),
        reference_ptx=Path(cicc.value("-o") or ""),
        cicc=CiccRun(cicc.values, Path(operand(cicc)), lowered_c),
        scratch=scratch,
        ptx=scratch / "unused.ptx",
    )
