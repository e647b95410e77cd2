"""`nvshim tune`: one run shows which launches matter, and a second stops at those to search."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nvshim.analysis.selection import Patterns, matches
from nvshim.config.tuning_file import Entry, Recipe
from nvshim.ir.model import Module
from nvshim.pipeline.recipes import digest_of
from nvshim.replay import facts
from nvshim.replay.builds import Way, build_all
from nvshim.replay.driver import Fatal
from nvshim.replay.launch import Launch, Shape, Sizes
from nvshim.replay.search import Outcome, Search
from nvshim.replay.session import Session
from nvshim.replay.stage import Stage
from nvshim.replay.trial import Ratio
from nvshim.replay.units import IN_GRAPH, NotReplayed
from nvshim.replay.verdicts import Kind, judge
from nvshim.support.demangle import demangle

VERSION = 1
_LEAST_SHARE, _MOST_KERNELS = 0.01, 12
_SAMPLE = 4  # which launch of its shape, if there are so many
_OTHER_SHAPES = 2  # on which a choice is measured too


@dataclass
class Tuned:
    entry: Entry
    outcome: Outcome
    gains: dict[Sizes, float]  # its time over the default's


@dataclass
class Tune:
    patterns: Patterns
    budget: float
    progress: Callable[[str], None]
    shapes: Sequence[Shape] = ()
    skipped: dict[str, str] = field(default_factory=dict)
    done: dict[str, Tuned] = field(default_factory=dict)
    _times: dict[str, Counter[Sizes]] = field(default_factory=dict)  # of the kernels that matter

    def survey(self, session: Session, launch: Launch) -> int:
        try:
            unit = session.stage(launch).kernel.unit.ir
            if unit.link_time or unit.options.debug:
                raise NotReplayed("code from -dlto or -G cannot be tuned")
        except NotReplayed as reason:
            self.skipped[launch.kernel] = str(reason)
        return 0

    def choose(self, shapes: Sequence[Shape]) -> bool:
        """Whether any kernel is worth a second run."""
        self.shapes, times = shapes, dict[str, Counter[Sizes]]()
        for each in shapes:
            if each.launches <= each.in_graphs:
                self.skipped.setdefault(each.kernel, IN_GRAPH)
            elif each.kernel not in self.skipped and matches(self.patterns, each.kernel):
                times.setdefault(each.kernel, Counter())[each.sizes] += each.nanoseconds
        least = _LEAST_SHARE * sum(each.total() for each in times.values())
        ranked = sorted(times, key=lambda name: -times[name].total())[:_MOST_KERNELS]
        self._times = {name: times[name] for name in ranked if times[name].total() >= least}
        return bool(self._times)

    def at_launch(self, session: Session, launch: Launch) -> int:
        try:
            stage = session.stage(launch)
            if launch.kernel not in self._times:
                return 0
            main, *others = (
                sizes for sizes, _ in self._times[launch.kernel].most_common(1 + _OTHER_SHAPES)
            )
            alike = [e for e in self.shapes if (e.kernel, e.sizes) == (launch.kernel, launch.sizes)]
            if tuned := self.done.get(launch.kernel):
                if (
                    launch.sizes in others
                    and launch.sizes not in tuned.gains
                    and tuned.entry.recipe != Recipe()
                ):
                    self._try_elsewhere(session, stage, launch, tuned)
            elif launch.sizes == main:
                if launch.number < (
                    sample := min(_SAMPLE, *(e.launches - e.in_graphs for e in alike))
                ):
                    return sample
                self._search(session, stage, launch, alike)
        except NotReplayed as reason:
            self.skipped[launch.kernel] = str(reason)
        except Fatal as error:
            self.done.pop(launch.kernel, None)
            self.skipped[launch.kernel] = f"a candidate {error}, which ended the program"
            raise
        finally:
            self.progress("")
        return 0

    def _search(self, session: Session, stage: Stage, launch: Launch, alike: list[Shape]) -> None:
        """A kernel's part of the time that is left goes with the root of its share."""
        weights = {
            name: each.total() ** 0.5
            for name, each in self._times.items()
            if name not in {*self.done, *self.skipped}
        }
        start, name = time.monotonic(), demangle(launch.kernel)
        seconds = 0.8 * self.budget * weights.get(launch.kernel, 0) / (sum(weights.values()) or 1)
        unit = stage.kernel.unit.ir
        kernel = Module.parse(unit.origin.ir).functions[launch.kernel]
        seen = facts.of_shape(launch), tuple(facts.of_arguments(kernel, launch, alike))
        with session.trial(stage, launch) as (trial, _):
            outcome = Search(
                trial, *seen, start + seconds, lambda news: self.progress(f"tuning {name}: {news}")
            ).run()
            stage.unload()
        self.budget -= time.monotonic() - start
        if outcome is None:
            raise NotReplayed(
                "its default build cannot be made again, or differs from nvcc's; see `nvshim check`"
            )
        measured = {
            "gpu": stage.gpu.name,
            "over_nvcc": round(outcome.over_nvcc, 3),
            "over_default": round(outcome.over_default, 3),
        }
        key = name, unit.options.arch, digest_of(kernel)
        entry = Entry(*key, outcome.recipe, measured, Path(unit.source).name)
        self.done[launch.kernel] = Tuned(entry, outcome, {launch.sizes: outcome.over_default})

    def _try_elsewhere(self, session: Session, stage: Stage, launch: Launch, tuned: Tuned) -> None:
        own, default = build_all(stage, [Way(tuned.entry.recipe), Way(Recipe())])
        if own and default:
            with session.trial(stage, launch) as (trial, _):
                bodies = [stage.load(each.image) for each in (own, default)]
                is_right = all(judge(trial, each).kind is not Kind.DIFFERENT for each in bodies)
                tuned.gains[launch.sizes] = (
                    Ratio.of(*trial.times(bodies)).value if is_right else float("inf")
                )

    def is_worthwhile(self, symbol: str) -> bool:
        tuned, times = self.done[symbol], self._times[symbol]
        return sum(times[sizes] * (ratio - 1) for sizes, ratio in tuned.gains.items()) < 0

    def summary(self) -> dict[str, Any]:
        total, shares = sum(each.nanoseconds for each in self.shapes) or 1, Counter[str]()
        for each in self.shapes:
            shares[each.kernel] += each.nanoseconds
        rows = []
        for symbol, taken in shares.most_common():
            row: dict[str, Any] = {
                "kernel": demangle(symbol),
                "symbol": symbol,
                "share": taken / total,
            }
            if tuned := self.done.get(symbol):
                outcome, is_kept = tuned.outcome, self.is_worthwhile(symbol)
                before = outcome.over_nvcc / outcome.over_default
                recipe = outcome.recipe if is_kept else Recipe()
                row |= {
                    "default_over_nvcc": before,
                    "tuned_over_nvcc": outcome.over_nvcc if is_kept else before,
                }
                row |= {
                    "choice": recipe.as_json(),
                    "description": str(recipe),
                    "candidates": outcome.candidates,
                }
            else:
                why = (
                    "the second run did not launch it so"
                    if symbol in self._times
                    else "it takes too little time"
                )
                row["not_tuned"] = self.skipped.get(symbol, why)
            rows += [row] * matches(self.patterns, symbol)
        return {"version": VERSION, "command": "tune", "kernels": rows}
