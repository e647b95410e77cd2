"""Which optional steps may run on a unit, and the record of what they did."""

import json
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field, replace
from itertools import starmap
from pathlib import Path
from typing import Any

from nvshim.analysis import selection
from nvshim.config import cache
from nvshim.config.settings import Settings
from nvshim.ir.model import Module
from nvshim.support.demangle import demangle
from nvshim.transforms.transform import Remark


@dataclass
class Journal:
    """One for all the pipelines that a unit goes through, so that its steps have one count."""

    settings: Settings = field(default_factory=Settings)
    system_folders: tuple[Path, ...] = ()  # whose lines are not the user's
    is_forgiving: bool = False  # a transform that fails is skipped, and does not fail the build
    remarks: list[Remark] = field(default_factory=list)
    snapshots: list[tuple[str, str]] = field(default_factory=list)  # a file's name, and its text
    steps: list[tuple[str, str | None]] = field(default_factory=list)  # each with its function
    failures: dict[tuple[str, str], str] = field(default_factory=dict)  # likewise, with the cause
    final: Module = field(default_factory=Module)  # the IR that instructions were selected from
    other_finals: list[tuple[str, Module]] = field(default_factory=list)  # by build
    levels: dict[str, int] = field(default_factory=dict)  # of kernels that have their own
    final_passes: Callable[[str], str] | None = None  # the user's, which no other build gets
    main: "Journal | None" = None  # of the unit's own pipeline, if this is another candidate's
    _numbers: dict[tuple[str, str | None], int] = field(default_factory=dict)  # in that count

    def aside(self) -> "Journal":
        """For another build of the unit, which gets the same steps and adds none to the count."""
        settings = replace(self.settings, dump_after=())
        return Journal(
            settings, self.system_folders, self.is_forgiving, failures=self.failures, main=self
        )

    def switched_off(self, name: str, module: Module) -> Callable[[str], bool]:
        """Tells the kernels that `no-NAME` names, and all that they may call."""
        patterns = tuple({pattern for each, pattern in self.settings.disabled if each == name})
        if "*" in patterns:
            return lambda _: True
        found = {f.name for f in selection.functions(module, patterns)} if patterns else set()
        if self.levels:
            tuned = {
                k.name for k in module.kernels if self.levels.get(k.name, self.settings.opt) == 3
            }
            found |= selection.exclusive(module, {k.name for k in module.kernels} - tuned)
        return lambda function: function in found or (name, function) in self.failures

    def admits(self, name: str, function: str | None = None, once: bool = False) -> bool:
        """Counts an optional step, and says whether it lies within `bisect-limit`."""
        step, limit = (name, function), self.settings.bisect_limit
        if self.main:
            return limit is None or step not in self.main.steps[limit:]
        if not (once and step in self._numbers):
            self.steps.append(step)
            self._numbers[step] = len(self.steps)
        return limit is None or self._numbers[step] <= limit

    def wanted(self, name: str) -> Callable[[str], bool]:
        """For a step on PTX, which may be tried on many texts: each function is counted once."""
        is_off = self.switched_off(name, self.final)
        return lambda function: not is_off(function) and self.admits(name, function, once=True)

    def snapshot(self, name: str, ptx: str, ir: object = "") -> None:
        if not {name, "all"}.isdisjoint(self.settings.dump_after):
            self.snapshots.append((f"{name}.ptx", ptx) if ptx else (f"{name}.ll", str(ir)))

    def bisection(self) -> str:
        """Where `bisect-limit` stopped."""
        total = len(self.steps)
        taken = min(total, self.settings.bisect_limit or 0)
        if not taken:
            return f"takes 0 of {total} optional steps"
        name, function = self.steps[taken - 1]
        where = f" in {demangle(function)}" if function else ""
        return f"takes {taken} of {total} optional steps; the last is {name}{where}"

    def mark(self) -> Callable[[], None]:
        """Returns what forgets all that happens from now on, but for failures."""
        remarks, snapshots, steps = len(self.remarks), len(self.snapshots), len(self.steps)

        def rewind() -> None:
            del self.remarks[remarks:], self.snapshots[snapshots:], self.steps[steps:]
            self._numbers = {step: n for step, n in self._numbers.items() if n <= steps}

        return rewind

    def remember(self, key: Sequence[str], run: Callable[[], str]) -> str:
        """What `run` returns, and what it adds to this journal, by way of `cache=DIR`."""
        given = self.settings
        if given.cache is None or (self.main and given.bisect_limit is not None):
            return run()
        choices = (
            given.opt,
            given.levels,
            given.llvm_options,
            given.disabled,
            given.bisect_limit,
            given.dump_after,
        )
        state = repr((choices, len(self.steps), self.failures, not self.main))
        logs: tuple[list[Any], ...] = (self.remarks, self.snapshots, self.steps)
        starts, rewind = list(map(len, logs)), self.mark()

        def record() -> str:
            result = run()
            added = [log[start:] for log, start in zip(logs, starts, strict=True)]
            return json.dumps([result, *added, list(self.failures.items())], default=astuple)

        stored = cache.remember_text(given.cache, [*key, state], record)
        result, remarks, snapshots, steps, failures = json.loads(stored)
        rewind()
        self.remarks += starmap(Remark, remarks)
        self.snapshots += map(tuple, snapshots)
        self.steps += map(tuple, steps)
        self.failures |= {tuple(step): cause for step, cause in failures}
        return str(result)
