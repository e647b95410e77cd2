"""The passes with `at="final"`, which run in the middle of code generation."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from nvshim.backend.target import NEWEST_PTX
from nvshim.config.unit import CodeOptions
from nvshim.device.changes import changed_symbols
from nvshim.device.stages import Stages
from nvshim.pipeline import optimize
from nvshim.pipeline.candidates import without_borrowed_lines
from nvshim.pipeline.journal import Journal
from nvshim.support.errors import NvshimError

Passes = Callable[[str, str], Iterable[tuple[str, str]]]  # from a point and IR, to named results
_STAGE = 70


@dataclass
class FinalPasses:
    passes: Passes
    stages: Stages
    options: CodeOptions
    journal: Journal
    optimized: str  # with source lines
    _results: dict[str, str] = field(default_factory=dict)
    _changed: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        if self.journal.settings.levels:
            raise NvshimError('opt=LEVEL@KERNELS makes several builds, and at="final" needs one')
        self.journal.final_passes = self._run

    def _run(self, ir: str) -> str:
        if ir not in self._results:
            after = self.stages.after_passes(ir, self.passes("final", ir), _STAGE)
            self._changed |= changed_symbols((ir, after))
            self._results[ir] = without_borrowed_lines(after, self.options)
        return self._results[ir]

    def changed(self) -> set[str]:
        """If it is asked early, this takes a run of the code generator."""
        if not self._results:
            aside, level = (
                self.journal.aside(),
                optimize.level(self.options, self.journal.settings.opt),
            )
            aside.final_passes = self._run
            optimize.emit_ptx(self.optimized, self.options, NEWEST_PTX, aside, level)
        return self._changed
