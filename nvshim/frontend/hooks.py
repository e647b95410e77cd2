"""Compiles a .cu file of device hooks to IR."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nvshim.config.setting_table import clean_environment
from nvshim.config.settings import Settings
from nvshim.config.unit import CiccRun, CodeOptions, Unit
from nvshim.frontend.choice import canonical_ir, read_reference
from nvshim.plan.parse import operand, parse_plan
from nvshim.plan.step import Kind
from nvshim.support import process
from nvshim.support.errors import NvshimError, Unsupported
from nvshim.toolkit.toolchain import Toolchain


def compile_hooks(path: Path, options: CodeOptions, toolchain: Toolchain, scratch: Path) -> str:
    """Canonical IR in which the file's functions are defined and external."""
    unit = _run_nvcc(path, options, toolchain, scratch)
    keep_lines = options.debug or options.line_info
    reference = read_reference(unit)
    with suppress(Unsupported):
        return canonical_ir("source", unit, reference, keep_lines, Settings(), toolchain)
    try:
        return canonical_ir("ptx", unit, reference, keep_lines, Settings(), toolchain)
    except Unsupported as reason:
        raise NvshimError(f"cannot make IR of the hooks in {path}: {reason}") from reason


def _run_nvcc(path: Path, options: CodeOptions, toolchain: Toolchain, scratch: Path) -> Unit:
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
    command: list[str | Path] = [
        *(toolchain.nvcc, "-cubin", "-rdc=true", f"-arch={options.arch}", "-I", folder),
        *(f"{switch}={str(on).lower()}" for switch, on in switches.items()),
        *("-v", "--keep", "--keep-dir", scratch, source, "-o", scratch / "hooks.cubin"),
    ]
    environment = {**clean_environment(), "NVCC_PREPEND_FLAGS": "", "NVCC_APPEND_FLAGS": ""}
    result = process.capture(command, env=environment)
    plan = parse_plan(result.stderr.decode(errors="surrogateescape"), environment)
    if result.returncode:
        raise NvshimError(f"the hooks in {path} do not compile:\n{plan.messages.rstrip()}")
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
