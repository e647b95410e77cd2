"""nvcc's PTX with source lines, from a second run of cicc. Lines could change the first's code."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from nvshim.config.unit import Unit
from nvshim.device import dump
from nvshim.formats.ptx import PtxError
from nvshim.plan.cicc import ALSO_LTO, LINE_INFO
from nvshim.plan.command import Command
from nvshim.support import process

_CICC_OUTPUTS = ("--gen_c_file_name", "--stub_file_name", "--gen_device_file_name")


def reference_with_lines(unit: Unit) -> str:
    """nvcc's PTX as it would be under -lineinfo, or else as it is."""
    plain, file = unit.reference_ptx, unit.scratch / "shadow.ptx"
    if unit.cicc and LINE_INFO not in unit.cicc.command and not file.exists():
        command = Command.of(*unit.cicc.command).without_option(ALSO_LTO)
        for option in _CICC_OUTPUTS:
            command = command.setting(option, str(unit.scratch / f"shadow{option}"))
        command = command.without("--gen_module_id_file").setting("-o", str(file))
        if process.capture(command.adding(LINE_INFO).values).returncode:
            file.unlink(missing_ok=True)
    return (file if file.exists() else plain).read_text("utf-8", "surrogateescape")


def add_to_dump(unit: Unit, record: dump.Dump, libraries: Collection[Path]) -> None:
    record.lines.libraries.update(libraries)
    with suppress(PtxError, ValueError):
        record.lines.add_text(dump.REFERENCE, reference_with_lines(unit))
