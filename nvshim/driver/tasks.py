"""The work that nvshim does itself in a plan. Each function runs in a child process.

Heavy modules are imported where they are used, so that the plan starts without them.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from nvshim.binaries import embed
from nvshim.config.setting_table import LOG_VARIABLE
from nvshim.config.unit import Unit
from nvshim.driver import launchers
from nvshim.driver.context import Context
from nvshim.formats.fatbinary import linkage_of, parse
from nvshim.plan.command import Command
from nvshim.plan.dependencies import Rule
from nvshim.support import process, reads
from nvshim.support.atomic import write_atomically


def publish(name: str, data: bytes) -> None:
    if name == "-":
        sys.stdout.buffer.write(data)
    else:
        write_atomically(Path(name), data)


def run_in_shell(command: Command) -> int:
    process.become(command.for_shell())


def remove(name: str) -> None:
    if Path(name).is_file():
        Path(name).unlink()


def write_dependencies(
    rule: Rule, inputs: Sequence[str], to: str, context: Context, has_compiled: bool
) -> None:
    texts = [Path(name).read_bytes() for name in inputs]
    if not has_compiled:
        launchers.discover(texts, context)
    marks = [launchers.NO_DIRECT_MODE] if context.launcher else []
    publish(to, rule.text(texts, [*reads.existing_files(), *marks]))


def compile_unit(unit: Unit, ptx: str, context: Context) -> None:
    from nvshim import device

    device.compile_unit(unit, context.settings, context.toolchain)
    publish(ptx, unit.ptx.read_bytes())
    _log(unit.record)
    record_editable_files(unit.source, context)


def record_editable_files(source: Path, context: Context) -> None:
    """After a compile, which may just have dumped them."""
    if root := context.settings.override_ir:
        from nvshim.device.override import editable_files

        reads.record(*editable_files(root, source))


def _log(record: Path) -> None:
    """For the summary of `nvshim run`. A link that merges nothing has no record."""
    if (log := os.environ.get(LOG_VARIABLE)) and record.exists():
        write_atomically(Path(log, f"{os.urandom(8).hex()}.json"), record.read_bytes())


def assemble(unit: Unit, ptxas: Command) -> int:
    """Tuning may have run this very ptxas step already."""
    cubin = unit.scratch / "final.cubin"
    if not cubin.exists():
        return run_in_shell(ptxas)
    publish(ptxas.value("-o") or "-", cubin.read_bytes())
    return 0


def write_fatbin(fatbinary: Command, cuda_major: int) -> int:
    request = parse(fatbinary.values[1:], cuda_major)
    if request is None or request.output is None:
        return run_in_shell(fatbinary)
    embed.write_fatbin(request, request.output)
    return 0


def write_fatbin_source(
    fatbinary: Command, to: str, fatbin: Path | None, units: Sequence[Unit], hook: str | None
) -> None:
    """Write the file that the host stub includes: a placeholder if there is no `fatbin` yet."""
    ir = [record for unit in units if (record := embed.unit_ir(unit))]
    embed.write_source(Path(to), linkage_of(fatbinary.values[1:]), fatbin, ir, hook)


def patch_object(draft: Path, to: Path, fatbin: Path, units: Sequence[Unit]) -> None:
    ir = [record for unit in units if (record := embed.unit_ir(unit))]
    embed.patch_object(draft, to, fatbin, ir)


def attach_host_code(
    draft: Path,
    to: str,
    module_id: str,
    scratches: Sequence[Path],
    compiler: Sequence[str],
    context: Context,
) -> None:
    """Merge what passes and hooks need on the host into the object."""
    from nvshim.instrument import host

    scratch = context.scratch / f"host{module_id}"
    scratch.mkdir()
    host.attach(draft, module_id, scratches, compiler, context.settings, context.toolchain, scratch)
    if draft != Path(to):
        publish(to, draft.read_bytes())


def link_time_optimize(nvlink: Command, output: Path, scratch: Path, context: Context) -> int:
    from nvshim import link
    from nvshim.device.dump_folder import RECORD

    scratch.mkdir()
    settings, toolchain = context.settings, context.toolchain
    status = link.link_time_optimize(nvlink.values, output, scratch, settings, toolchain)
    _log(scratch / RECORD)
    record_editable_files(output, context)
    return status
