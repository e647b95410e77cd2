"""Second builds with source lines, for remarks and dumps. Lines can change a compiler's choices,
so the real build has none. A second build that fails costs only the lines."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

from nvshim.device import dump, listing
from nvshim.device.isolation import isolated
from nvshim.device.lines import Lines
from nvshim.device.listing import Listing, Place
from nvshim.ir.debug import Locations, has_debug_info
from nvshim.ir.model import Module
from nvshim.pipeline import levels
from nvshim.pipeline.candidates import LEAN, ROLLED, candidates
from nvshim.pipeline.enforcement import final_form
from nvshim.pipeline.journal import Journal
from nvshim.pipeline.trials import Job
from nvshim.support.errors import NvshimError
from nvshim.transforms.transform import Remark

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


def generate_again(
    job: Job,
    with_lines: Callable[[Journal], str],
    used: Collection[str],
    journal: Journal,
    lines: Lines,
) -> None:
    """`with_lines` makes the optimised IR again. `used` names the candidates that gave kernels."""
    again, ir = replace(job, journal=journal), with_lines(journal)

    def generate(ir: str) -> str:
        return final_form(levels.emit_each(ir, again), again)

    if not job.settings.dump_ir:
        generate(ir)
        return
    if not has_debug_info(ir):  # as at a link of units without -lineinfo
        return
    journal.snapshots.append((dump.OPTIMIZED, ir))
    lines.add(_traced(ir, generate))
    frontend = dict(journal.snapshots).get(dump.FRONTEND, job.frontend_ir)
    again = replace(again, options=replace(job.options, line_info=True), alternative=None)
    for name in sorted({LEAN, ROLLED}.intersection(used)) if frontend else ():
        lines.add(_traced(str(frontend), partial(_by_candidate, again, name)))
    finals = (("", journal.final), *journal.other_finals)
    journal.snapshots += ((dump.FINAL, str(module)) for _, module in finals)


def _by_candidate(job: Job, name: str, frontend: str) -> str:
    build = next(e.build for e in candidates(replace(job, frontend_ir=frontend)) if e.name == name)
    return str(build({each.name for each in Module.parse(frontend).kernels}))


def _traced(ir: str, generate: Callable[[str], str]) -> Listing:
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
