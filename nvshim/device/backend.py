"""From a front end's IR, or a device link's, to PTX: passes, optimisation and code generation."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Literal

from nvshim.backend import entries
from nvshim.backend.call_graph import graph_of
from nvshim.config.setting_table import TABLE, absolute
from nvshim.config.settings import Settings
from nvshim.config.tuning_file import Recipe
from nvshim.config.unit import CodeOptions, Unit
from nvshim.device import dump, remarks, tuned
from nvshim.device.changes import changed_symbols
from nvshim.device.dump_folder import RECORD
from nvshim.device.final import FinalPasses
from nvshim.device.generation import generate_code
from nvshim.device.reference import nvccs_code, reference_graph
from nvshim.device.stages import Stages
from nvshim.formats import ptx
from nvshim.formats.ir_section import Origin
from nvshim.frontend.choice import canonical_ir, read_reference
from nvshim.frontend.compare import differences
from nvshim.ir import llvm
from nvshim.ir.debug import has_debug_info
from nvshim.ir.model import Module
from nvshim.pipeline import distrust, keeping, levels, lists, recipes
from nvshim.pipeline.candidates import with_only, without_borrowed_lines
from nvshim.pipeline.journal import Journal
from nvshim.pipeline.keeping import Kept
from nvshim.pipeline.manager import Pipeline
from nvshim.pipeline.trials import Job, Reference
from nvshim.support.errors import NvshimError, Unsupported, report
from nvshim.toolkit.toolchain import Toolchain

_COOPERATIVE = (
    *("cudaLaunchCooperativeKernel", "cuLaunchCooperativeKernel"),
    *("cudaLaunchAttributeCooperative", "CU_LAUNCH_ATTRIBUTE_COOPERATIVE"),
)
_SHAPING_SETTINGS = (
    *("frontend", "kernel", "opt", "levels", "llvm_options", "disabled", "bisect_limit"),
    *("include_folders", "host_options"),
)


@dataclass(frozen=True)
class _Ir:
    """A unit on its way through the optimiser."""

    reference: ptx.Module  # in which the omitted kernels do nothing
    omitted: Collection[str]
    journal: Journal
    frontend: str  # after the passes of that point
    linkable: str
    optimized: str  # with any source lines that the passes needed
    changed: Callable[[], set[str]]
    changed_late: Callable[[], set[str]]


def compile_through_ir(
    frontend: str,
    unit: Unit,
    kept: Kept,
    listed: dict[str, tuned.Listed],
    stages: Stages,
    settings: Settings,
    toolchain: Toolchain,
) -> str:
    """The unit's PTX by way of the `source` or `ptx` front end. Raises Unsupported."""
    if settings.llvm_options:
        llvm.check_options(settings.llvm_options, toolchain.clang)
    reference = read_reference(unit)
    cooperative = _launches_cooperatively(unit, toolchain)
    route = Route(frontend, unit, reference, settings, toolchain, cooperative, {})
    if listed:
        functions = Module.parse(route.translated).functions
        digests = {name: recipes.digest_of(functions[name]) for name in listed}
        route.recipes.update(tuned.recipes(listed, digests, route.title))
        graph = reference_graph(unit)
        alone = set(filter(graph.stands_alone, [*kept.reasons, *route.recipes]))
        kept = tuned.still_kept(kept, route.recipes, alone)
    text = _compile(route, kept, stages)
    if settings.embed_ir:
        unit.origin.write_text(json.dumps(asdict(_origin(route, text)), default=str))
    return text


def _origin(route: "Route", text: str) -> Origin:
    settings = route.settings
    given = {name: getattr(settings, name) for name in _SHAPING_SETTINGS}
    given["passes"] = [(e.kind, absolute(TABLE[e.kind], e.value)) for e in settings.passes]
    given["link_ir"] = [each.absolute() for each in settings.link_ir]
    reference = route.unit.reference_ptx.read_text("utf-8", "surrogateescape")
    if not (route.unit.options.line_info or route.unit.options.debug):
        reference = entries.without_lines(reference)
    chosen = {name: each.as_json() for name, each in route.recipes.items()}
    return Origin(
        route.unit.module_id, reference, text, route.translated, given, [route.cooperative], chosen
    )


def _compile(route: "Route", kept: Kept, stages: Stages) -> str:
    unit, settings, whole = route.unit, route.settings, None
    needs_all = settings.transforms_ir or stages.edits or unit.bitcode
    if kept.is_whole_unit or not kept.reasons or needs_all:
        whole = route.whole(stages)
    elif settings.dump_ir:
        _only_dump(route, stages)
    if whole and unit.bitcode:
        ir = without_borrowed_lines(whole.optimized, unit.options)
        unit.bitcode.write_bytes(llvm.to_bitcode(whole.linkable if unit.link_time else ir))
    if whole and not (kept.reasons or kept.is_whole_unit):
        return route.device_code(whole, {}, stages)
    if whole and (changed := whole.changed()):
        # PTX from the user may be laid out in any way, and so is not taken apart.
        unchanged = filter(
            reference_graph(unit).stands_alone, sorted(kept.reasons.keys() - changed)
        )
        reasons = {name: kept.reasons[name] for name in unchanged} if unit.cicc else {}
        return route.device_code(_emptied(whole, reasons), reasons, stages)
    if whole:
        route.dump_lines(whole, stages)
    if kept.is_whole_unit:
        return nvccs_code(unit, kept, stages, settings)
    # Built without the others even if they have IR, which could sway how callees are inlined.
    return route.device_code(route.without(kept.reasons), kept.reasons, stages)


def _only_dump(route: "Route", stages: Stages) -> None:
    """A guard may refuse just the kernels that need no IR, and a dump must not change the rest."""
    try:
        route.dump_lines(route.whole(stages), stages)
    except Unsupported as reason:
        outcome = "no IR"
        with suppress(Unsupported):
            lifted = replace(route, frontend="ptx")
            lifted.dump_lines(lifted.whole(stages), stages)
            outcome = "IR lifted from nvcc's PTX"
        report("note", f"the dump of {route.title} has {outcome}: {reason}")


def _emptied(ir: _Ir, kernels: Collection[str]) -> _Ir:
    if not kernels:
        return ir
    others = {each.name for each in Module.parse(ir.optimized).kernels}.difference(kernels)
    return replace(ir, optimized=with_only(others, ir.optimized))


@dataclass(frozen=True)
class Route:
    frontend: str
    unit: Unit
    reference: ptx.Module
    settings: Settings
    toolchain: Toolchain
    cooperative: bool  # such a launch needs the whole grid resident, even if the kernel never waits
    recipes: dict[str, Recipe]  # by kernel

    @cached_property
    def translated(self) -> str:
        """The whole unit, as the front end makes it."""
        return self.translate(self.frontend, self.reference, (), self.settings.transforms_ir)

    @property
    def is_lifted(self) -> bool:
        return self.frontend == "ptx"

    @property
    def title(self) -> str:
        return f"{self.unit.source.name} ({self.unit.options.arch})"

    @cached_property
    def _pipelines(self) -> tuple[Pipeline, Pipeline]:
        """The one before passes, and under -dlto the one after them."""
        full = lists.LIFTED if self.is_lifted else lists.TUNED
        return lists.before_link(full) if self.unit.link_time else full, full

    def translate(
        self, frontend: str, reference: ptx.Module, omitted: Collection[str], keep_lines: bool
    ) -> str:
        options = self.unit.options
        keep_lines = keep_lines or options.line_info or options.debug
        return canonical_ir(
            frontend, self.unit, reference, keep_lines, self.settings, self.toolchain, omitted
        )

    def _journal(self) -> Journal:
        return Journal(
            tuned.with_switches(self.settings, self.recipes),
            (self.toolchain.include,),
            is_forgiving=True,
        )

    def whole(self, stages: Stages) -> _Ir:
        """Every kernel, with the user's passes, edits and dumps."""
        unit, settings, options = self.unit, self.settings, self.unit.options
        reference, journal, passes = self.reference, self._journal(), _no_passes
        has_final = False
        if settings.transforms_ir:
            from nvshim.instrument.session import Session

            place = unit.module_id, unit.scratch, unit.link_time, self.is_lifted
            session = Session(settings, self.toolchain, options, *place)
            passes, has_final = session.run, session.has_passes("final") and not unit.link_time
        translated = self.translated
        # A device link could not take single functions from nvcc's PTX, so the unit is lifted.
        if unit.link_time and (reasons := distrust.reasons(translated)):
            raise Unsupported(f"with -dlto, it has {next(iter(reasons.values()))}")
        ir = stages.reach(dump.FRONTEND, translated)
        frontend = stages.after_passes(ir, passes("frontend", ir), 1)
        marked = recipes.marked(frontend, self.recipes)
        optimized = _optimize(marked, options, journal, self._pipelines[0])
        stages.dump.write_snapshots(40, journal.snapshots)
        ir = stages.reach(dump.OPTIMIZED, optimized)
        ir = linkable = stages.after_passes(ir, passes("optimized", ir), 51)
        if unit.link_time:
            ir = _optimize(linkable, options, journal, self._pipelines[1])
        early = lru_cache(partial(changed_symbols, (translated, frontend)))
        late = _changed_late(
            (optimized, linkable), has_final and FinalPasses(passes, stages, options, journal, ir)
        )
        return _Ir(reference, (), journal, marked, linkable, ir, lambda: early() | late(), late)

    def as_given(self, optimized: str, kernel: str) -> _Ir:
        ir, changed = with_only({kernel}, optimized), partial(set[str], [kernel])
        return _Ir(self.reference, (), self._journal(), ir, ir, ir, changed, changed)

    def without(self, kernels: Collection[str]) -> _Ir:
        """These kernels are empty from the start, and so cost nothing."""
        reference, journal = keeping.without(reference_graph(self.unit), kernels), self._journal()
        frontend = self.translate(self.frontend, reference, kernels, keep_lines=False)
        frontend = recipes.marked(frontend, self.recipes)
        ir = _optimize(frontend, self.unit.options, journal, self._pipelines[0])
        journal.snapshots.clear()  # a dump has those of the whole unit
        return _Ir(reference, kernels, journal, frontend, ir, ir, set, set)

    def _with_lines(self, ir: _Ir, journal: Journal) -> str:
        """The same optimised IR again. The journal gets the front end's as a snapshot."""
        if has_debug_info(ir.optimized):
            return ir.optimized
        reference = ir.reference
        if self.is_lifted:
            from nvshim.device.reference_lines import reference_with_lines

            reference = keeping.without(graph_of(reference_with_lines(self.unit)), ir.omitted)
        again = self.translate(self.frontend, reference, ir.omitted, keep_lines=True)
        again = recipes.marked(again, self.recipes)
        journal.snapshots.append((dump.FRONTEND, again))
        for pipeline in self._pipelines[: 1 + self.unit.link_time]:
            again = _optimize(again, self.unit.options, journal, pipeline)
            journal.snapshots.append((dump.OPTIMIZED, again))
        return again

    def dump_lines(self, ir: _Ir, stages: Stages) -> None:
        """For IR that a dump shows, but that no code is generated from."""
        if stages.dump.folder:
            from nvshim.device import shadow

            scratch = self.unit.scratch
            shadow.build(stages.dump, ir.journal, scratch, lambda j, _: self._with_lines(ir, j))

    def device_code(self, ir: _Ir, kept: Mapping[str, str], stages: Stages) -> str:
        unit, settings, options = self.unit, self.settings, self.unit.options
        with_lines = partial(self._with_lines, ir)

        def lifted_version(kernels: set[str]) -> str:
            only = self.translate("ptx", ir.reference.with_only(kernels), (), keep_lines=False)
            return _optimize(only, options, ir.journal.aside(), lists.LIFTED)

        is_plain = not (settings.transforms_ir or stages.edits)
        is_free = settings.frontend == "auto"
        job = Job(
            *(options, settings, ir.reference.version, self.toolchain.ptxas, unit.scratch),
            title=self.title,
            reference=partial(Reference, unit.reference_ptx, options.relocatable),
            frontend_ir=ir.frontend,
            lifted=self.is_lifted,
            alternative=lifted_version if is_free and not self.is_lifted else None,
            changed=ir.changed,
            changed_late=ir.changed_late,
            kept=kept,
            may_retry_for_speed=not (self.is_lifted or settings.llvm_options),
            may_refuse=is_plain and is_free and not unit.link_time,
            cooperative=self.cooperative,
            recipes={name: each for name, each in self.recipes.items() if name not in kept},
            ships_ptx=unit.ships_ptx,
            other_archs=unit.other_archs,
            journal=ir.journal,
        )
        text = generate_code(_for_code_generation(ir.optimized, job), job, stages, with_lines)
        _check(text, self.reference, unit, ir.changed(), is_edited=bool(stages.used))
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
    passes, has_final = _no_passes, False
    if settings.transforms_ir:
        session = Session(settings, toolchain, options, link_id(output), job.scratch)
        passes, has_final = session.run, session.has_passes("final")
    journal = Journal(settings, (toolchain.include,), is_forgiving=True)
    frontend_ir = stages.reach(dump.FRONTEND, ir)
    optimized = _optimize(frontend_ir, options, journal, lists.TUNED)
    stages.dump.write_snapshots(40, journal.snapshots)
    ir = stages.reach(dump.OPTIMIZED, optimized)
    ir = stages.after_passes(ir, passes("link", ir), 51)
    early = lru_cache(partial(changed_symbols, ("" if is_changed else merged, frontend_ir)))
    late = _changed_late(
        (optimized, ir), has_final and FinalPasses(passes, stages, options, journal, ir)
    )
    job = replace(
        job,
        journal=journal,
        reference=lru_cache(job.reference),
        frontend_ir=frontend_ir,
        changed=lambda: early() | late(),
        changed_late=late,
    )
    text = generate_code(_for_code_generation(ir, job), job, stages, lambda _: ir)
    stages.dump.remarks[:] = remarks.in_order(stages.dump.remarks, None)
    if settings.dump_ir and (reference := job.reference()):
        stages.dump.write(dump.REFERENCE, reference.file.read_text("utf-8", "surrogateescape"))
    (job.scratch / RECORD).write_bytes(stages.dump.finish("link", None, ptx.parse(text)))
    return text


def _changed_late(
    step: tuple[str, str], final: FinalPasses | Literal[False]
) -> Callable[[], set[str]]:
    by_others = lru_cache(partial(changed_symbols, step))
    return (lambda: by_others() | final.changed()) if final else by_others


def _for_code_generation(ir: str, job: Job) -> str:
    return ir if job.journal.final_passes else without_borrowed_lines(ir, job.options)


def _no_passes(point: str, ir: str) -> Iterator[tuple[str, str]]:
    return iter(())


def _launches_cooperatively(unit: Unit, toolchain: Toolchain) -> bool:
    from nvshim.frontend.lowered_c.preprocessed import Preprocessed

    source = unit.cicc and Preprocessed(unit.cicc.preprocessed, toolchain.include)
    return bool(source and source.user_names(*_COOPERATIVE))


def _optimize(ir: str, options: CodeOptions, journal: Journal, pipeline: Pipeline) -> str:
    names = [each.name for each in pipeline.steps]
    key = repr(("optimize", options, names, pipeline.budgets))
    return journal.remember(
        [ir, key], partial(levels.optimize_each, ir, options, journal, pipeline)
    )


def _check(
    text: str, reference: ptx.Module, unit: Unit, changed: Collection[str], is_edited: bool
) -> None:
    """The host's stub was written from cicc's view of the unit, so that view must still hold."""
    found = differences(graph_of(text).module, reference, unit.options.relocatable, changed)
    if difference := next(found, None):
        (unit.scratch / "final.cubin").unlink(missing_ok=True)
        if is_edited:
            raise NvshimError(f"override-ir: the edit no longer fits the host code: {difference}")
        raise Unsupported(f"its code differs from nvcc's: {difference[:400]}")
