"""What a unit's final PTX is made from, and its trial runs of ptxas, each made only once."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from nvshim.backend import ptxas
from nvshim.backend.call_graph import PtxCallGraph, graph_of
from nvshim.backend.ptxas import Trial, Usage
from nvshim.config import cache, digests
from nvshim.config.settings import Settings
from nvshim.config.tuning_file import Recipe
from nvshim.config.unit import CodeOptions
from nvshim.formats.arch import Arch
from nvshim.pipeline import optimize
from nvshim.pipeline.journal import Journal
from nvshim.toolkit import architectures

_LOUD_OPTIONS = ("-v", "--verbose")


@dataclass(frozen=True)
class Reference:
    """nvcc's PTX for the same code."""

    file: Path
    relocatable: bool  # how nvcc assembles it


@dataclass(frozen=True)
class Job:
    options: CodeOptions
    settings: Settings
    ptx_version: tuple[int, int]
    ptxas: Path
    scratch: Path  # final.cubin is left here if the plan's ptxas step has nothing to add to it
    title: str = ""  # names the unit in messages
    reference: Callable[[], Reference | None] = lambda: None  # called only if there is cause
    frontend_ir: str | None = None  # given if other recipes may be tried on it
    lifted: bool = False  # whether that IR came from PTX
    alternative: Callable[[set[str]], str] | None = None  # these kernels by another route
    # The functions that passes or edits changed: at all, and since `frontend_ir`.
    changed: Callable[[], Collection[str]] = frozenset
    changed_late: Callable[[], Collection[str]] = frozenset
    kept: Mapping[str, str] = field(default_factory=dict)  # kernels left empty for nvcc's, and why
    recipes: Mapping[str, Recipe] = field(default_factory=dict)  # from a tuning file
    may_retry_for_speed: bool = False
    may_refuse: bool = False  # there is another route for the whole unit
    is_link: bool = False  # whose reference is costly, and cannot stand in for the whole module
    cooperative: bool = False  # the host may launch a grid that must be resident all at once
    ships_ptx: bool = False  # so that a later GPU's driver may compile it
    other_archs: tuple[str, ...] = ()  # for which the plan assembles it too
    journal: Journal = field(default_factory=Journal)

    @property
    def level(self) -> int:
        return optimize.level(self.options, self.settings.opt)

    @property
    def is_tuned(self) -> bool:
        """At least in some kernels."""
        return 3 in (self.level, *self.journal.levels.values())


def _selection(graph: PtxCallGraph, kernels: Collection[str]) -> tuple[str, ...]:
    """The kernels to assemble, or none for all: a callee's frame depends on the other kernels."""
    is_deep = any(graph.may_recurse(name, follow_pointers=False) for name in kernels)
    return () if is_deep else tuple(sorted(kernels))


class Yardstick:
    """nvcc's side of the comparison, which is read when it is first needed."""

    def __init__(self, job: Job) -> None:
        self._job = job

    @cached_property
    def reference(self) -> Reference | None:
        return self._job.reference()

    @cached_property
    def text(self) -> str:
        return self.reference.file.read_text("utf-8", "surrogateescape") if self.reference else ""

    @cached_property
    def graph(self) -> PtxCallGraph | None:
        return graph_of(self.text) if self.reference else None


class Trials:
    """For one real architecture."""

    def __init__(self, job: Job, yardstick: Yardstick, arch: str | None = None) -> None:
        self._job, self._yardstick, options = job, yardstick, job.options
        if arch:
            options = replace(options, ptxas_arch=arch, ptxas_options=ptxas.flags(options))
        self._options = options
        self.arch = ptxas.real_architecture(options) or options.arch
        self.architecture = architectures.architecture(Arch.parse(self.arch).sm)
        self._done: dict[tuple[str, tuple[str, ...]], tuple[Trial, Path]] = {}
        self._theirs: dict[str, Usage] = {}
        self._asked: set[str] = set()

    def assemble(self, text: str, only: Collection[str] = ()) -> Trial:
        job, is_whole = self._job, self._options.relocatable or (text, ()) in self._done
        key = text, () if is_whole or not only else _selection(graph_of(text), only)
        if key not in self._done:
            file = job.scratch / "trial.ptx"
            cubin = job.scratch / f"trial{len(self._done)}.{self.arch}.cubin"
            file.write_text(text, "utf-8", "surrogateescape")
            self._done[key] = ptxas.assemble(job.ptxas, file, cubin, self._options, key[1]), cubin
        return self._done[key][0]

    def assemble_reference(self, only: Collection[str] = ()) -> Trial:
        job, reference, options = self._job, self._yardstick.reference, self._options
        if reference is None:
            return Trial(False, {}, "")
        if options.relocatable and not reference.relocatable:
            flags = tuple(each for each in options.ptxas_options if each != "--compile-only")
            options = replace(options, relocatable=False, ptxas_options=flags)
        file, names = reference.file, () if options.relocatable else tuple(sorted(only))

        def run() -> str:
            cubin = job.scratch / "reference.cubin"
            return ptxas.assemble(job.ptxas, file, cubin, options, names).as_json()

        step = repr(("ptxas", job.settings.cache and digests.of_file(job.ptxas), options, names))
        return Trial.from_json(
            cache.remember_text(job.settings.cache, (step, file.read_bytes()), run)
        )

    def theirs(self, names: Collection[str]) -> dict[str, Usage]:
        """nvcc's figures for those of the functions that it has. This doubles their ptxas time."""
        new = set(names) - self._asked - self._theirs.keys()
        if new and (graph := self._yardstick.graph) and (new := new & graph.defined.keys()):
            self._asked |= new
            kernels = [name for name in new if graph.defined[name].is_kernel]
            self._theirs |= self.assemble_reference(_selection(graph, kernels)).figures
        return {name: self._theirs[name] for name in names if name in self._theirs}

    @property
    def may_be_final(self) -> bool:
        """Whether a run on the whole unit can stand in for the plan's own."""
        is_loud = any(option in _LOUD_OPTIONS for option in self._options.ptxas_options)
        return bool(ptxas.real_architecture(self._options)) and not is_loud

    def keep_cubin(self, text: str) -> None:
        """Saves the plan's own run of ptxas, unless that would have something to say."""
        if (text, ()) in self._done and self.may_be_final:
            trial, cubin = self._done[text, ()]
            if trial.usage and not trial.messages:
                cubin.replace(self._job.scratch / "final.cubin")
