"""From optimised IR to a unit's PTX, with what its dump and its remarks say of that."""

from base64 import b64encode
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

from nvshim.analysis import selection
from nvshim.config.step_names import CANDIDATE, OPTIONAL
from nvshim.device import dump, remarks, shadow
from nvshim.device.lines import Lines
from nvshim.device.stages import Stages
from nvshim.ir.debug import has_debug_info
from nvshim.ir.model import Module
from nvshim.pipeline import levels, lists, tuning
from nvshim.pipeline.candidates import LEAN, ROLLED, candidates
from nvshim.pipeline.enforcement import final_form
from nvshim.pipeline.journal import Journal
from nvshim.pipeline.trials import Job
from nvshim.support.demangle import demangle
from nvshim.support.errors import report
from nvshim.transforms.transform import Remark

WithLines = Callable[[Journal], str]  # makes the same optimised IR again, with source lines


def generate_code(ir: str, job: Job, stages: Stages, with_lines: WithLines) -> str:
    journal, settings, record = job.journal, job.settings, stages.dump

    def generate() -> str:
        finished = tuning.finish(ir, job)
        for symbol, origin in sorted(finished.origins.items()):
            record.add_replaced(symbol, origin.candidate, origin.reason)
        for (name, symbol), cause in journal.failures.items():
            where = symbol and f" in {demangle(symbol)}"
            report("note", f"{job.title} skips {name}{where}: internal error: {cause}")
        if settings.bisect_limit is not None:
            count = len(finished.origins)
            others = f" ({count} function{'s' * (count > 1)} from another build)" if count else ""
            report("note", f"{job.title} {journal.bisection()}{others}")
        used = {each.candidate for each in finished.origins.values()}
        if settings.records_remarks:
            second = partial(_build_again, job, with_lines, used)
            twins = cache(partial(shadow.build, record, journal, job.scratch, second))
            record.remarks.extend(_remarks(job, twins))
            if record.folder and not job.options.debug:  # which inlines too little to need it
                twins()
        if record.folder:
            record.write_snapshots(60, journal.snapshots)
            record.write(dump.FINAL, str(journal.final))
            finals = [f for f in journal.other_finals if f[0] in used or f[0].startswith("opt")]
            record.write_snapshots(81, [(f"final-{name}.ll", str(code)) for name, code in finals])
        return finished.ptx

    record.lines.libraries.update(journal.system_folders)
    if record.folder:
        record.facts.update(_facts(job))
    return stages.device_code(generate)


def _facts(job: Job) -> Iterator[tuple[str, object]]:
    from nvshim.instrument.host import BUFFERS_MARK

    if (needs := job.scratch / BUFFERS_MARK).exists():
        yield "needs", b64encode(needs.read_bytes()).decode()
    if job.is_link and (reference := job.reference()):
        yield "reference_relocatable", reference.relocatable


def _build_again(
    job: Job, with_lines: WithLines, used: Collection[str], journal: Journal, lines: Lines
) -> None:
    again, ir = replace(job, journal=journal), with_lines(journal)

    def generate(ir: str) -> str:
        return final_form(levels.emit_each(ir, again), again)

    if not job.settings.dump_ir:
        generate(ir)
        return
    if not has_debug_info(ir):  # as at a link of units without -lineinfo
        return
    journal.snapshots.append((dump.OPTIMIZED, ir))
    lines.add(shadow.traced(ir, generate))
    frontend = dict(journal.snapshots).get(dump.FRONTEND, job.frontend_ir)
    again = replace(again, options=replace(job.options, line_info=True), alternative=None)
    for name in sorted({LEAN, ROLLED}.intersection(used)) if frontend else ():
        lines.add(shadow.traced(str(frontend), partial(_by_candidate, again, name)))
    finals = (("", journal.final), *journal.other_finals)
    journal.snapshots += ((dump.FINAL, str(module)) for _, module in finals)


def _by_candidate(job: Job, name: str, frontend: str) -> str:
    build = next(e.build for e in candidates(replace(job, frontend_ir=frontend)) if e.name == name)
    return str(build({each.name for each in Module.parse(frontend).kernels}))


def _remarks(job: Job, twins: Callable[[], list[Remark]]) -> Iterable[Remark]:
    """On the kernels that `kernel` selects. Required steps' are left out unless named."""
    names = {*OPTIONAL, CANDIDATE, *job.settings.remarks}
    found = [each for each in job.journal.remarks if each.transform in names]
    if patterns := job.settings.kernel:
        modules = (Module.parse(job.frontend_ir or ""), job.journal.final)
        chosen = {f.name for each in modules for f in selection.functions(each, patterns)}
        found = [each for each in found if each.function in chosen]
    on_kernels = (CANDIDATE, lists.RETRY.name, lists.LIMIT.name)
    if job.options.line_info or all(each.file or each.transform in on_kernels for each in found):
        return found
    return remarks.paired(found, twins())
