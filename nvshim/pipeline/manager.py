"""The pass manager: runs a list of steps, with their switches, remarks, dumps and safety net."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from nvshim.backend import peepholes
from nvshim.backend.target import NEWEST_PTX
from nvshim.config.unit import CodeOptions
from nvshim.ir import llvm
from nvshim.ir.debug import Locations
from nvshim.ir.model import Module
from nvshim.pipeline.code import Code
from nvshim.pipeline.journal import Journal
from nvshim.support.errors import InvalidIr, NvshimError, one_line
from nvshim.transforms.transform import Budgets, Context, Remark, Step, Transform


@dataclass(frozen=True)
class LlvmRun(Step):
    """No setting names one, but `bisect-limit` stops those that only optimise."""

    work: Callable[["Run"], None]
    is_needed: bool = False


@dataclass(frozen=True)
class Peephole(Step):
    rewrite: Callable[[str, CodeOptions, peepholes.Wanted, peepholes.Remark], str]


@dataclass(frozen=True)
class Pipeline:
    steps: Sequence[Step]
    budgets: Budgets = field(default_factory=Budgets)
    level: int = 3  # of LLVM's own optimiser and code generator

    def without(self, *steps: Step) -> "Pipeline":
        names = {each.name for each in steps}
        return Pipeline([e for e in self.steps if e.name not in names], self.budgets, self.level)


class _TransformFailed(Exception):
    """Says that the journal has a new failure."""


@dataclass
class Run:
    """One pass down a pipeline."""

    pipeline: Pipeline
    code: Code
    options: CodeOptions
    journal: Journal
    ptx_version: tuple[int, int] = NEWEST_PTX
    verifies: bool = False  # after each optional change, to find which one breaks the IR
    ptx: str = ""  # once instructions are selected
    _edited: Module | None = None  # by an optional transform, most recently
    _ran: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    _fired: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def ran_in(self, step: Step) -> set[str]:
        return self._ran[step.name]

    def fired_in(self, *steps: Step) -> set[str]:
        """The functions that these transforms changed, or chose for LLVM."""
        return {name for step in steps for name in self._fired[step.name]}

    def take(self, step: Step) -> None:
        if isinstance(step, Transform):
            self._transform(step)
        elif isinstance(step, Peephole):
            self._peephole(step)
        elif isinstance(step, LlvmRun) and (step.is_needed or self.journal.admits(step.name)):
            step.work(self)
        self.journal.snapshot(step.name, self.ptx, self.code)

    def verify(self) -> None:
        """LLVM verifies what it reads, which leaves the changes that no run of it followed."""
        if self._edited and not self.ptx and self._edited is self.code.module():
            llvm.verify(str(self._edited))

    def _transform(self, step: Transform) -> None:
        journal, module = self.journal, self.code.module()
        is_off = journal.switched_off(step.name, module)
        budgets = self.pipeline.budgets
        context = Context(step.name, module, self.options, budgets, journal.system_folders)
        for function in step.functions(module):
            name, edits = function.name, function.edits
            if not step.required and (is_off(name) or not journal.admits(step.name, name)):
                continue
            is_bounded = not (step.required or step.at_any_size)
            if is_bounded and function.is_longer_than(most := budgets.function_size):
                context.missed(function, f"the function has over {most} instructions")
                continue
            self._ran[step.name].add(name)
            self._edited = self._edited if step.required else module
            try:
                step.rewrite(function, context)
                if self.verifies and not step.required and function.edits != edits:
                    llvm.verify(str(module))
            except Exception as error:
                self._forgive(step, name, error)
        self._fired[step.name] |= {each.function for each in context.remarks if each.fired}
        journal.remarks += context.remarks

    def _peephole(self, step: Peephole) -> None:
        journal = self.journal

        def remark(function: str, message: str, places: Iterable[tuple[str, int]]) -> None:
            lines = Locations(journal.final, journal.system_folders)
            file, line = next((at for at in places if lines.is_user_file(at[0])), (None, 0))
            journal.remarks.append(Remark(step.name, function, message, True, file, line))

        if (step.name, "") not in journal.failures:
            try:
                self.ptx = step.rewrite(self.ptx, self.options, journal.wanted(step.name), remark)
            except Exception as error:
                self._forgive(step, "", error)  # it reads the whole unit at once

    def _forgive(self, step: Step, function: str, error: Exception) -> None:
        if step.required or not self.journal.is_forgiving:
            raise error
        cause = error if isinstance(error, NvshimError) else f"{type(error).__name__}: {error}"
        self.journal.failures[step.name, function] = one_line(cause)
        raise _TransformFailed from error


def run(
    pipeline: Pipeline,
    ir: str,
    options: CodeOptions,
    journal: Journal | None = None,
    ptx_version: tuple[int, int] = NEWEST_PTX,
    ptx: str = "",
) -> Run:
    """After a failure it starts again, so that the usual run need neither copy nor verify."""
    journal, verifies = journal or Journal(), False
    rewind = journal.mark()
    while True:
        attempt = Run(pipeline, Code(ir), options, journal, ptx_version, verifies, ptx)
        try:
            for step in pipeline.steps:
                attempt.take(step)
            attempt.verify()
            return attempt
        except _TransformFailed:
            rewind()
        except Exception as error:  # any step may stumble over the IR that an earlier one broke
            is_meant = isinstance(error, NvshimError) and not isinstance(error, InvalidIr)
            if is_meant or verifies or not journal.is_forgiving:
                raise
            verifies = True
            rewind()
