"""Which optional steps may run on a unit, and the record of what they did."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from nvshim.analysis import selection
from nvshim.config.settings import Settings
from nvshim.ir.model import Module
from nvshim.transforms.transform import Remark


@dataclass
class Journal:
    """One for all the pipelines that a unit goes through, so that its steps have one count."""

    settings: Settings = field(default_factory=Settings)
    system_folders: tuple[Path, ...] = ()  # whose lines are not the user's
    is_forgiving: bool = False  # a transform that fails is skipped, and does not fail the build
    remarks: list[Remark] = field(default_factory=list)
    snapshots: list[tuple[str, str]] = field(default_factory=list)  # a step's name, and its result
    steps: list[tuple[str, str | None]] = field(default_factory=list)  # each with its function
    failures: dict[tuple[str, str], str] = field(default_factory=dict)  # likewise, with the cause
    final: Module = field(default_factory=Module)  # the IR that instructions were selected from

    def switched_off(self, name: str, module: Module) -> set[str]:
        """The kernels that `no-NAME` names, and all that they may call."""
        patterns = [pattern for each, pattern in self.settings.disabled if each == name]
        found = {each.name for pattern in patterns for each in selection.functions(module, pattern)}
        return found | {function for each, function in self.failures if each == name}

    def admits(self, name: str, function: str | None = None) -> bool:
        """Counts an optional step, and says whether it lies within `bisect-limit`."""
        self.steps.append((name, function))
        return self.settings.bisect_limit is None or len(self.steps) <= self.settings.bisect_limit

    def mark(self) -> Callable[[], None]:
        """Returns what forgets all that happens from now on, but for failures."""
        remarks, snapshots, steps = len(self.remarks), len(self.snapshots), len(self.steps)

        def rewind() -> None:
            del self.remarks[remarks:], self.snapshots[snapshots:], self.steps[steps:]

        return rewind
