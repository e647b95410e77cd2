"""Every step by its name, with what a user is told of it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

from nvshim.config.setting_table import unknown_step
from nvshim.pipeline import lists, llvm_runs, tuning
from nvshim.pipeline.manager import LlvmRun, Peephole
from nvshim.support.errors import NvshimError
from nvshim.transforms.required.lookup_tables import forbid_lookup_tables
from nvshim.transforms.transform import Step, Transform

_STAGES = {
    "frontend": lists.CANONICAL.steps,
    "optimizer": lists.TUNED.steps,
    "codegen": lists.CODEGEN.steps,
    "tuning": lists.TUNING,
    "occasional": (llvm_runs.combine, forbid_lookup_tables),  # for lifted code, and for a retry
}


@dataclass(frozen=True)
class Entry:
    step: Step
    stage: str  # where it first runs

    @property
    def description(self) -> str:
        """Its docstring, or else its file's."""
        work = self._work()
        return inspect.getdoc(work) or inspect.getdoc(inspect.getmodule(work)) or ""

    def _work(self) -> Callable[..., object]:
        if isinstance(self.step, Transform | Peephole):
            return self.step.rewrite
        return self.step.work if isinstance(self.step, LlvmRun) else tuning.BY_STEP[self.step]


def entries() -> dict[str, Entry]:
    """In order. A transform that runs twice has its first place, and its last, widest form."""
    found: dict[str, Entry] = {}
    for stage, steps in _STAGES.items():
        for step in steps:
            found[step.name] = Entry(step, found.get(step.name, Entry(step, stage)).stage)
    return found


def find(name: str) -> Entry:
    if name not in (known := entries()):
        raise NvshimError(unknown_step(name, known))
    return known[name]
