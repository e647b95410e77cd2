"""Second builds with source lines, for remarks and dumps. Lines can change a compiler's choices,
so the real build has none. A second build that fails costs only the lines."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import astuple, replace
from pathlib import Path

from nvshim.config.unit import Unit
from nvshim.device import dump, listing
from nvshim.device.isolation import isolated
from nvshim.device.lines import Lines
from nvshim.device.listing import Listing, Place
from nvshim.formats.ptx import PtxError
from nvshim.ir.debug import Locations
from nvshim.ir.model import Module
from nvshim.pipeline.journal import Journal
from nvshim.plan.cicc import ALSO_LTO, LINE_INFO
from nvshim.plan.command import Command
from nvshim.support import process
from nvshim.support.errors import NvshimError
from nvshim.transforms.transform import Remark

_CICC_OUTPUTS = ("--gen_c_file_name", "--stub_file_name", "--gen_device_file_name")
_MOST_COLUMNS = 2**16 - 1  # in a DILocation


def build(
    record: dump.Dump, main: Journal, scratch: Path, work: Callable[[Journal, Lines], object]
) -> list[Remark]:
    """Adds to the dump the lines that `work` finds, and its snapshots'. Returns its remarks."""
    remarks, lines = scratch / "shadow-remarks.json", scratch / "shadow-lines.json"

    def run() -> None:
        journal, found = replace(main.aside(), settings=main.settings), Lines()
        work(journal, found)
        # Those of PTX are much like the final PTX, whose lines say more.
        texts = {text: name for name, text in journal.snapshots if not name.endswith(".ptx")}
        for text, name in texts.items() if record.folder else ():
            found.add_text(name, text)
        lines.write_bytes(found.as_json())
        remarks.write_text(json.dumps(journal.remarks, default=astuple))

    with suppress(NvshimError):
        isolated(run)
        record.lines.merge(Lines.from_json(lines.read_bytes()))
        return [Remark(*fields) for fields in json.loads(remarks.read_text())]
    return []


def traced(ir: str, generate: Callable[[str], str]) -> Listing:
    """The PTX that is generated from this IR.

    LLVM 22's `.loc` names only the innermost frame, which is often in a header of the toolkit. So
    the number of each whole place travels through the code generator as its column.
    """
    module, places = Module.parse(ir), dict[Place, int]()
    locations = Locations(module)
    instructions = (each for function in module.definitions for each in function.instructions())
    for node, each in {each.debug_location: each for each in instructions}.items():
        if node:
            number = places.setdefault(listing.place_of(each, locations), len(places) + 1)
            old, column = module.metadata[node], str(number * (number <= _MOST_COLUMNS))
            fields = {"line": old.fields["line"], "column": column}
            module.metadata[node] = replace(old, fields={**fields, **old.fields, **fields})
    return listing.of_ptx(generate(str(module)), list(places))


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


def dump_reference(unit: Unit, record: dump.Dump, libraries: Collection[Path]) -> None:
    if record.folder:
        record.write(dump.REFERENCE, unit.reference_ptx.read_text("utf-8", "surrogateescape"))
        record.lines.libraries.update(libraries)
        with suppress(PtxError, ValueError):
            record.lines.add_text(dump.REFERENCE, reference_with_lines(unit))
