"""From a front end's IR, or a device link's, to PTX: passes, optimisation and code generation."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from functools import lru_cache, partial
from pathlib import Path

from nvshim.analysis import selection
from nvshim.config.settings import Settings
from nvshim.config.step_names import CANDIDATE, OPTIONAL
from nvshim.config.unit import CodeOptions, Unit
from nvshim.device import dump, remarks
from nvshim.device.changes import changed_symbols
from nvshim.device.stages import Stages
from nvshim.formats import ptx
from nvshim.frontend.choice import canonical_ir, read_reference
from nvshim.frontend.compare import differences
from nvshim.ir import llvm
from nvshim.ir.debug import has_debug_info, strip_debug_info
from nvshim.ir.model import Module
from nvshim.pipeline import levels, lists, tuning
from nvshim.pipeline.enforcement import final_form
from nvshim.pipeline.journal import Journal
from nvshim.pipeline.manager import Pipeline
from nvshim.pipeline.trials import Job, Reference
from nvshim.support.demangle import demangle
from nvshim.support.errors import NvshimError, Unsupported, report
from nvshim.toolkit.architectures import architecture
from nvshim.toolkit.toolchain import Toolchain
from nvshim.transforms.prefetch import prefetch
from nvshim.transforms.transform import Remark

_WithLines = Callable[[Journal], str]  # makes the same optimised IR again, with source lines
# The runtime's, the driver's and Thrust's.
_MANAGED_ALLOCATORS = ("cudaMallocManaged", "cuMemAllocManaged", "universal_vector")
_COOPERATIVE = (
    *("cudaLaunchCooperativeKernel", "cuLaunchCooperativeKernel"),
    *("cudaLaunchAttributeCooperative", "CU_LAUNCH_ATTRIBUTE_COOPERATIVE"),
)


def compile_through_ir(
    frontend: str, unit: Unit, stages: Stages, settings: Settings, toolchain: Toolchain
) -> str:
    """The unit's PTX by way of the `source` or `ptx` front end. Raises Unsupported."""
    options, lifted = unit.options, frontend == "ptx"
    if settings.llvm_options:
        llvm.check_options(settings.llvm_options, toolchain.clang)
    reference = read_reference(unit)
    keep_lines = options.line_info or options.debug or settings.transforms_ir
    translate = partial(
        canonical_ir,
        unit=unit,
        keep_lines=keep_lines,
        settings=settings,
        toolchain=toolchain,
    )
    passes = _no_passes
    if settings.transforms_ir:
        from nvshim.instrument.session import Session

        passes = Session(
            settings, toolchain, options, unit.module_id, unit.scratch, unit.link_time, lifted
        ).run

    translated = translate(frontend, reference=reference)
    ir = stages.reach(dump.FRONTEND, translated)
    frontend_ir = stages.after_passes(ir, passes("frontend", ir), 1)
    journal = Journal(settings, (toolchain.include,), is_forgiving=True)
    pipeline = lists.LIFTED if lifted else _tuned(unit, reference, toolchain)
    first = lists.before_link(pipeline) if unit.link_time else pipeline
    optimized = _optimize(frontend_ir, options, journal, first)
    stages.dump.write_snapshots(40, journal.snapshots)
    ir = stages.reach(dump.OPTIMIZED, optimized)
    ir = linkable = stages.after_passes(ir, passes("optimized", ir), 51)
    if unit.link_time:
        ir = _optimize(linkable, options, journal, pipeline)
    lined, ir = ir, _without_borrowed_lines(ir, options)

    def with_lines(shadow: Journal) -> str:
        if keep_lines:
            return lined
        again = translate(frontend, reference=reference, keep_lines=True)
        again = _optimize(again, options, shadow, first)
        return _optimize(again, options, shadow, pipeline) if unit.link_time else again

    def lifted_version(kernels: set[str]) -> str:
        only = translate("ptx", reference=reference.with_only(kernels))
        return _optimize(only, options, journal.aside(), lists.LIFTED)

    is_plain = not (settings.transforms_ir or stages.edits)
    is_free = settings.frontend == "auto"
    early, late = (translated, frontend_ir), (optimized, linkable)
    job = Job(
        *(options, settings, reference.version, toolchain.ptxas, unit.scratch),
        title=f"{unit.source.name} ({options.arch})",
        reference=partial(Reference, unit.reference_ptx, options.relocatable),
        frontend_ir=frontend_ir,
        lifted=lifted,
        alternative=lifted_version if is_free and not lifted else None,
        changed=lru_cache(partial(changed_symbols, early, late)),
        changed_late=lru_cache(partial(changed_symbols, late)),
        may_retry_for_speed=is_plain and not (lifted or settings.llvm_options),
        may_refuse=is_plain and is_free and not unit.link_time,
        cooperative=_launches_cooperatively(unit, toolchain),
        ships_ptx=unit.ships_ptx,
        journal=journal,
    )
    text = _device_code(ir, job, stages, with_lines)
    _check(text, reference, unit, is_edited=bool(stages.used))
    if unit.bitcode:
        unit.bitcode.write_bytes(llvm.to_bitcode(linkable if unit.link_time else ir))
    if unit.link_time:
        facts = {
            "cooperative": job.cooperative,
            "changed": bool(job.changed()),
            "disabled": settings.disabled,
            "levels": settings.levels,
        }
        unit.link_facts.write_text(json.dumps(facts))
    return text


def compile_linked(ir: str, job: Job, output: Path, is_changed: bool, toolchain: Toolchain) -> str:
    """The PTX of a module that a device link merged from its units' bitcode.

    `is_changed` says that passes or edits changed a unit before that. Raises Unsupported.
    """
    from nvshim.instrument.host import link_id
    from nvshim.instrument.session import Session

    options, settings, merged = job.options, job.settings, ir
    stages = Stages.of(None, output, ir.encode(errors="surrogateescape"), options, settings)
    passes = _no_passes
    if settings.transforms_ir:
        passes = Session(settings, toolchain, options, link_id(output), job.scratch).run
    journal = Journal(settings, (toolchain.include,), is_forgiving=True)
    frontend_ir = stages.reach(dump.FRONTEND, ir)
    optimized = _optimize(frontend_ir, options, journal, lists.TUNED)
    stages.dump.write_snapshots(40, journal.snapshots)
    ir = stages.reach(dump.OPTIMIZED, optimized)
    ir = stages.after_passes(ir, passes("link", ir), 51)
    early, late = ("" if is_changed else merged, frontend_ir), (optimized, ir)
    job = replace(
        job,
        journal=journal,
        reference=lru_cache(job.reference),
        frontend_ir=frontend_ir,
        changed=lru_cache(partial(changed_symbols, early, late)),
        changed_late=lru_cache(partial(changed_symbols, late)),
    )
    text = _device_code(_without_borrowed_lines(ir, options), job, stages, lambda _: ir)
    stages.dump.remarks[:] = remarks.in_order(stages.dump.remarks, None)
    if settings.dump_ir and (reference := job.reference()):
        stages.dump.write(dump.REFERENCE, reference.file.read_text("utf-8", "surrogateescape"))
    (job.scratch / dump.RECORD).write_bytes(stages.dump.finish("link", None, ptx.parse(text)))
    return text


def _device_code(ir: str, job: Job, stages: Stages, with_lines: _WithLines) -> str:
    journal, settings, record = job.journal, job.settings, stages.dump

    def generate() -> str:
        finished = tuning.finish(ir, job)
        record.replaced.extend(
            {"symbol": symbol, "name": demangle(symbol), **asdict(origin)}
            for symbol, origin in sorted(finished.origins.items())
        )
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


def _remarks(job: Job, with_lines: _WithLines) -> Iterable[Remark]:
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


def _no_passes(point: str, ir: str) -> Iterator[tuple[str, str]]:
    return iter(())


def _tuned(unit: Unit, reference: ptx.Module, toolchain: Toolchain) -> Pipeline:
    """Prefetches slow down the migration of managed memory, so a unit that has any gets none."""
    may_prefetch = architecture(unit.options.sm).gains_from_prefetch
    is_harmful = may_prefetch and _has_managed(unit, reference, toolchain)
    return lists.TUNED.without(prefetch) if is_harmful else lists.TUNED


def _has_managed(unit: Unit, reference: ptx.Module, toolchain: Toolchain) -> bool:
    from nvshim.frontend.lowered_c.preprocessed import Preprocessed

    assert unit.cicc
    source = Preprocessed(unit.cicc.preprocessed, toolchain.include)
    has_variable = any(each.managed for each in reference.variables.values())
    return has_variable or source.user_names(*_MANAGED_ALLOCATORS)


def _launches_cooperatively(unit: Unit, toolchain: Toolchain) -> bool:
    """Such a launch fails unless the whole grid is resident, even if the kernel never waits."""
    from nvshim.frontend.lowered_c.preprocessed import Preprocessed

    if unit.cicc is None:
        return False
    source = Preprocessed(unit.cicc.preprocessed, toolchain.include)
    return source.user_names(*_COOPERATIVE)


def _optimize(ir: str, options: CodeOptions, journal: Journal, pipeline: Pipeline) -> str:
    names = [each.name for each in pipeline.steps]
    key = repr(("optimize", options, names, pipeline.budgets))
    return journal.remember(
        [ir, key], partial(levels.optimize_each, ir, options, journal, pipeline)
    )


def _without_borrowed_lines(ir: str, options: CodeOptions) -> str:
    """Drops the source lines that were there only for the passes."""
    if options.debug or options.line_info or not has_debug_info(ir):
        return ir
    module = Module.parse(ir)
    strip_debug_info(module)
    return str(module)


def _check(text: str, reference: ptx.Module, unit: Unit, is_edited: bool) -> None:
    """The host's stub was written from cicc's view of the unit, so that view must still hold."""
    if difference := next(differences(ptx.parse(text), reference, unit.options.relocatable), None):
        (unit.scratch / "final.cubin").unlink(missing_ok=True)
        if is_edited:
            raise NvshimError(f"override-ir: the edit no longer fits the host code: {difference}")
        raise Unsupported(f"its code differs from nvcc's: {difference[:400]}")
