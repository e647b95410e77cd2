"""From optimised IR to a unit's PTX, with what its dump and its remarks say of that."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

from nvshim.analysis import selection
from nvshim.config.step_names import CANDIDATE, OPTIONAL
from nvshim.device import dump, remarks
from nvshim.device.stages import Stages
from nvshim.ir.model import Module
from nvshim.pipeline import lists, tuning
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
            from nvshim.device import shadow

            second = partial(shadow.generate_again, job, with_lines, used)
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

    if record.folder:
        record.lines.libraries.update(journal.system_folders)
        record.facts.update(_facts(job))
    return stages.device_code(generate)


def _facts(job: Job) -> Iterator[tuple[str, object]]:
    from base64 import b64encode

    from nvshim.instrument.host import BUFFERS_MARK

    if (needs := job.scratch / BUFFERS_MARK).exists():
        yield "needs", b64encode(needs.read_bytes()).decode()
    if job.is_link and (reference := job.reference()):
        yield "reference_relocatable", reference.relocatable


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
