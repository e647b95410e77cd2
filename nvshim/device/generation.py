"""From optimised IR to a unit's PTX, with what its dump and its remarks say of that."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from nvshim.analysis import selection
from nvshim.config.step_names import CANDIDATE, OPTIONAL
from nvshim.device import dump, remarks
from nvshim.device.stages import Stages
from nvshim.ir.model import Module
from nvshim.pipeline import levels, lists, tuning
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
        if record.folder:
            record.write_snapshots(60, journal.snapshots)
            record.write(dump.FINAL, str(journal.final))
            used = {each.candidate for each in finished.origins.values()}
            finals = [f for f in journal.other_finals if f[0] in used or f[0].startswith("opt")]
            record.write_snapshots(81, [(f"final-{name}.ll", str(code)) for name, code in finals])
        if settings.records_remarks:
            record.remarks.extend(_remarks(job, with_lines))
        return finished.ptx

    return stages.device_code(generate)


def _remarks(job: Job, with_lines: WithLines) -> Iterable[Remark]:
    """On the kernels that `kernel` selects. Required steps' are left out unless named."""

    def shadow() -> list[Remark]:
        again = replace(job, journal=job.journal.aside())
        final_form(levels.emit_each(with_lines(again.journal), again), again)
        return again.journal.remarks

    names = {*OPTIONAL, CANDIDATE, *job.settings.remarks}
    found = [each for each in job.journal.remarks if each.transform in names]
    if patterns := job.settings.kernel:
        modules = (Module.parse(job.frontend_ir or ""), job.journal.final)
        chosen = {f.name for each in modules for f in selection.functions(each, patterns)}
        found = [each for each in found if each.function in chosen]
    on_kernels = (CANDIDATE, lists.RETRY.name, lists.LIMIT.name)
    if job.options.line_info or all(each.file or each.transform in on_kernels for each in found):
        return found
    return remarks.paired(found, shadow, job.scratch / "remarks.json")
