"""Decides when each step runs. It starts nothing itself: that is the runner's job."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from nvshim.plan.step import Kind, Step

# Rough relative run times, so that the longest chain of steps starts first.
_COST = {Kind.CICC: 8, Kind.CUDAFE: 5, Kind.DEVICE: 5, Kind.HOST: 4, Kind.PTXAS: 2}


@dataclass(frozen=True)
class Result:
    index: int
    status: int  # negative for death by a signal
    stdout: bytes = b""
    stderr: bytes = b""
    seconds: float = 0.0


class Runner(Protocol):
    def try_start(self, index: int) -> bool:
        """Start a step if a job slot is free. One always is while nothing runs."""

    def wait(self) -> list[Result]:
        """Block until a step ends or a slot may have come free."""


def prerequisites(steps: Sequence[Step]) -> list[set[int]]:
    """For each step, the earlier ones that must end first for the plan to mean the same."""
    needs: list[set[int]] = []
    writer: dict[str, int] = {}
    readers: dict[str, set[int]] = {}
    barrier = -1
    for index, step in enumerate(steps):
        before = {writer[file] for file in (*step.inputs, *step.outputs) if file in writer}
        before.add(barrier)
        for file in step.outputs:
            before |= readers.pop(file, set())
            writer[file] = index
        for file in step.inputs:
            readers.setdefault(file, set()).add(index)
        if step.kind is Kind.OTHER:
            before.update(range(barrier, index))
            barrier = index
        needs.append(before - {-1})
    return needs


def run_graph(
    steps: Sequence[Step],
    runner: Runner,
    show: Callable[[Result], None],
    architectures: int | None = None,
) -> Result | None:
    """Run the steps, and return the failure that a run in plan order would have met.

    Results are shown in plan order, up to that failure. Later steps may be left running.
    """
    needs = prerequisites(steps)
    waiting = _by_urgency(steps, needs)
    running: set[int] = set()
    results: dict[int, Result] = {}
    end = len(steps)  # steps from the first failed one on are of no use
    for current in range(len(steps)):
        while current not in results:
            for index in [i for i in waiting if i < end and needs[i] <= results.keys()]:
                if _exceeds(architectures, [steps[i] for i in (*running, index)]):
                    continue
                if not runner.try_start(index):
                    break
                waiting.remove(index)
                running.add(index)
            for result in runner.wait():
                running.remove(result.index)
                results[result.index] = result
                end = min(end, result.index) if result.status else end
        show(results[current])
        if results[current].status:
            return results[current]
    return None


def _by_urgency(steps: Sequence[Step], needs: Sequence[set[int]]) -> list[int]:
    chain = [0] * len(steps)  # the cost of the longest chain that starts at each step
    for index in reversed(range(len(steps))):
        chain[index] += _COST.get(steps[index].kind, 1)
        for earlier in needs[index]:
            chain[earlier] = max(chain[earlier], chain[index])
    # A small file takes no time to write, and so should never be what a long step waits for.
    return sorted(range(len(steps)), key=lambda i: (steps[i].kind is not Kind.FILES, -chain[i]))


def _exceeds(limit: int | None, steps: Sequence[Step]) -> bool:
    return limit is not None and len({step.arch for step in steps if step.arch}) > limit
