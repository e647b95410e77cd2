"""Looks for the fastest way to build one kernel, on one of its launches."""

import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

from nvshim.config.step_names import OPTIONAL
from nvshim.config.tuning_file import Coarsening, Recipe
from nvshim.replay.builds import Build, Way, build_all
from nvshim.replay.driver import DriverError
from nvshim.replay.facts import Facts
from nvshim.replay.stage import Body
from nvshim.replay.trial import Ratio, Trial
from nvshim.replay.verdicts import Kind, judge
from nvshim.transforms.prefetch import FEWEST_THREADS

_LEAST_GAIN = 0.02
_STEP_GAIN = 0.01  # for each further change to a recipe
_MOST_LOSS = 1.03  # of the general body, against the default build
_UNROLLS, _REGISTERS = (8, 16, 2, 4, 32, 1), (64, 32, 128, 40, 255, 48, 80, 96)
_NEVER = ("multiprocessors", 0)  # a fact that sends every launch to the general body
_OF_THE_RECIPE = ("specialize", "separate-arguments", "coarsen", "prefetch")
_APART = ("apart", 1)


@dataclass(frozen=True)
class Outcome:
    recipe: Recipe
    over_nvcc: float
    over_default: float
    candidates: list[dict[str, Any]]


@dataclass
class Search:
    trial: Trial
    shape: Facts
    arguments: Facts
    deadline: float
    progress: Callable[[str], None]
    _ratios: dict[Recipe, float] = field(default_factory=dict)  # to the default
    _builds: dict[Recipe, Build | None] = field(default_factory=dict)
    _by_image: dict[bytes, float] = field(default_factory=dict)
    _rejected: dict[Recipe, str] = field(default_factory=dict)

    def _build(self, recipes: Sequence[Recipe]) -> None:
        new = [each for each in dict.fromkeys(recipes) if each not in self._builds]
        self._builds.update(zip(new, build_all(self.trial.stage, list(map(Way, new))), strict=True))

    def _body(self, recipe: Recipe) -> Body | None:
        """If it builds, launches and gives the right result."""
        if (built := self._builds[recipe]) is None:
            self._rejected[recipe] = "it does not build"
            return None
        try:
            body = self.trial.stage.load(built.image)
            if body in self.trial.first_times or judge(self.trial, body).kind is not Kind.DIFFERENT:
                return None if recipe in self._rejected else body
            self._rejected[recipe] = "its result differs"
        except DriverError as error:
            self._rejected[recipe] = str(error)
        self._by_image[built.image] = float("inf")
        return None

    def _measure(self, recipes: Sequence[Recipe], default: Body) -> None:
        batch = len(os.sched_getaffinity(0))
        for start in range(0, len(recipes), batch):
            if time.monotonic() > self.deadline:
                return
            self.progress(f"{len(self._builds)} candidates so far")
            self._build(some := recipes[start : start + batch])
            for recipe in some:
                if time.monotonic() > self.deadline:
                    return
                self._time(recipe, default)

    def _time(self, recipe: Recipe, default: Body) -> None:
        built = self._builds[recipe]
        if not (built and built.image in self._by_image) and (body := self._body(recipe)) and built:
            times = self.trial.times([body, default], 0.005)
            self._by_image[built.image] = Ratio.of(*times).value
        self._ratios[recipe] = self._by_image[built.image] if built else float("inf")

    def _neighbours(self, recipe: Recipe) -> Iterator[Recipe]:
        """The likeliest gains first, as the time may not last."""
        built = self._builds[recipe]
        fired = built.fired if built else frozenset()
        unaligned = tuple(each for each in self.arguments if not each[0].startswith("alignment"))
        every = (*self.shape, *self.arguments)
        if not recipe.coarsen:
            choices = (
                every,
                (*every, _APART),
                (*self.shape, *unaligned),
                self.shape[3:],
                self.arguments,
                (*self.shape[3:], *self.arguments),
            )
            yield from (replace(recipe, facts=each) for each in choices)
        if prod(size for _, size in self.shape) >= FEWEST_THREADS:
            yield replace(recipe, prefetch=True)
        if recipe == Recipe():
            yield from (Recipe("nvcc"), Recipe("ptx"))
        facts = (*every, _APART) if _APART in recipe.facts else every
        yield from (replace(recipe, facts=facts, coarsen=each) for each in self._coarsenings())
        if recipe.coarsen and _APART not in recipe.facts:
            yield replace(recipe, facts=(*every, _APART))
        has_loops = "bra" in self.trial.stage.kernel.text and "unroll-partial" in fired
        for unroll, registers in zip((*_UNROLLS, None, None), _REGISTERS, strict=True):
            yield from [replace(recipe, unroll=unroll)] * bool(unroll and has_loops)
            yield replace(recipe, registers=registers)
        for name in (each for each in OPTIONAL if each in fired and each not in _OF_THE_RECIPE):
            yield replace(recipe, off=(*recipe.off, name))

    def _coarsenings(self) -> Iterator[str]:
        """Of threads only where blocks cannot be, since that leaves fewer warps in each block."""
        unit = "thread." if ".shared" in self.trial.stage.kernel.text else ""
        choices = (f"{unit}{axis}*{factor}" for axis in "xyz" for factor in (2, 4, 8))
        return (each for each in choices if not Coarsening.parse(each).lacks(dict(self.shape)))

    def run(self) -> Outcome | None:
        """None if the default does not build again."""
        best, likeliest = Recipe(), Recipe(facts=(*self.shape, *self.arguments))
        self._build([best, likeliest])
        if (default := self._body(best)) is None or (built := self._builds[best]) is None:
            return None
        self._ratios[best] = self._by_image[built.image] = 1.0
        self._time(likeliest, default)  # even if the builds took all the time
        while True:
            self._measure(
                [each for each in self._neighbours(best) if each not in self._ratios], default
            )
            found = min(
                (each for each in self._ratios if each.build == "tuned"),
                key=self._ratios.__getitem__,
            )
            if self._ratios[found] > self._ratios[best] * (1 - _STEP_GAIN):
                break
            best = found
        ranked = sorted(
            self._ratios,
            key=lambda each: self._ratios[each] * (1 + _STEP_GAIN * str(each).count(";")),
        )
        finalists = [each for each in ranked if self._ratios[each] < 1 - _LEAST_GAIN]
        for recipe in dict.fromkeys(
            [*finalists[:4], *[each for each in finalists if not each.facts][:1]]
        ):
            if outcome := self._confirmed(recipe, default):
                return outcome
        return self.without_gain(*self.trial.times([default, self.trial.stage.nvccs], 0.1))

    def without_gain(self, usual: list[float], theirs: list[float]) -> Outcome:
        if Ratio.of(usual, theirs).value > 1 + _STEP_GAIN:  # going back to nvcc's risks nothing
            return self._outcome(Recipe("nvcc"), theirs, usual, theirs)
        return self._outcome(Recipe(), usual, usual, theirs)

    def _confirmed(self, recipe: Recipe, default: Body) -> Outcome | None:
        """A second measurement, since the best of many owes something to luck."""
        if (body := self._body(recipe)) is None:
            return None
        own, usual, theirs = self.trial.times([body, default, self.trial.stage.nvccs], 0.1)
        if (ratio := Ratio.of(own, usual)).value > 1 - max(_LEAST_GAIN, 2 * ratio.spread):
            self._rejected[recipe] = "its gain is within the noise"
            return None
        if recipe.facts:
            self._build([probe := replace(recipe, facts=(*recipe.facts, _NEVER))])
            general = self._body(probe)
            if (
                general is None
                or Ratio.of(*self.trial.times([general, default], 0.1)).value > _MOST_LOSS
            ):
                self._rejected[recipe] = "it would slow down other launches"
                return None
        return self._outcome(recipe, own, usual, theirs)

    def _outcome(
        self, recipe: Recipe, own: list[float], usual: list[float], theirs: list[float]
    ) -> Outcome:
        candidates = [
            {
                "choice": each.as_json(),
                "over_default": ratio if ratio < float("inf") else None,
                "rejected": self._rejected.get(each),
            }
            for each, ratio in self._ratios.items()
        ]
        medians = list(map(statistics.median, (own, usual, theirs)))
        over_default = 1.0 if recipe == Recipe() else medians[0] / medians[1]
        return Outcome(recipe, medians[0] / medians[2], over_default, candidates)
