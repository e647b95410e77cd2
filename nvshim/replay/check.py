"""`nvshim check`: samples each kernel's launches, and compares nvshim's code with nvcc's."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from nvshim.analysis.selection import Patterns, matches
from nvshim.replay import blame, saved
from nvshim.replay.blame import Cause
from nvshim.replay.builds import build_all, own_settings
from nvshim.replay.driver import Fatal
from nvshim.replay.launch import Launch, Shape
from nvshim.replay.session import Session
from nvshim.replay.stage import Body
from nvshim.replay.trial import Ratio, Trial
from nvshim.replay.units import IN_GRAPH, NotReplayed
from nvshim.replay.verdicts import Kind, Verdict, describe, judge
from nvshim.support.demangle import demangle

VERSION = 1
_NEXT_STOP = {1: 4, 4: 32}  # the first launch often has only zeros to work on
_MOST_SHAPES = 16
_ALLOWANCE, _SHARE = 2.0, 1.0  # seconds, and times the program's own, for all the samples
_RESERVE = 1.0  # seconds for later samples, however long the first ones and their builds took


@dataclass(frozen=True)
class Sample:
    launch: Launch
    verdict: Verdict
    ratio: Ratio | None = None
    registers: tuple[int, int] | None = None  # nvshim's and nvcc's
    cause: Cause | None = None
    fatal: str | None = None


@dataclass
class Check:
    """For all of a program's processes."""

    patterns: Patterns
    save: Path | None
    progress: Callable[[str], None]
    samples: defaultdict[str, list[Sample]] = field(default_factory=lambda: defaultdict(list))
    skipped: defaultdict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    _started: float = field(default_factory=time.monotonic)
    _spent: float = 0.0
    _reserve: float = _RESERVE

    def _differs(self, kernel: str) -> bool:
        return any(each.verdict.kind is Kind.DIFFERENT for each in self.samples.get(kernel, ()))

    def _wants(self, launch: Launch) -> bool:
        done = self.samples.get(launch.kernel, ())
        if self._differs(launch.kernel):
            return False
        if len({launch.sizes, *(each.launch.sizes for each in done)}) > _MOST_SHAPES:
            return False
        own_time = time.monotonic() - self._started - self._spent
        is_new = not done and launch.kernel not in self.skipped
        return is_new or self._reserve > 0 or self._spent < _ALLOWANCE + _SHARE * own_time

    def at_launch(self, session: Session, launch: Launch) -> int:
        start, is_later = time.monotonic(), launch.kernel in self.samples
        try:
            stage = session.stage(launch)  # even so, since it notes which kernels use the heap
            if matches(self.patterns, launch.kernel) and self._wants(launch):
                self.progress(f"checking {demangle(launch.kernel)}, {launch}")
                with session.trial(stage, launch) as (trial, own):
                    self._sample(trial, own)
        except NotReplayed as reason:
            self.skipped[launch.kernel][str(reason)] = None
            return 0
        finally:
            self.progress("")
            self._spent += (taken := time.monotonic() - start)
            self._reserve -= taken * (is_later and not self._differs(launch.kernel))
        return _NEXT_STOP.get(launch.number, 0)

    def _sample(self, trial: Trial, own: Body) -> None:
        launch, samples = trial.launch, self.samples[trial.launch.kernel]
        if self.save and not samples:
            saved.write(self.save, trial)
        try:
            samples.append(sample := examine(trial, own))
        except Fatal as error:
            cause = blame.unsearched(own_settings(trial.stage).passes)
            samples.append(Sample(launch, Verdict(Kind.DIFFERENT), cause=cause, fatal=str(error)))
            raise
        if self.save and samples[1:] and sample.verdict.kind is Kind.DIFFERENT:
            saved.write(self.save, trial)


def examine(trial: Trial, own: Body) -> Sample:
    stage, verdict, cause = trial.stage, judge(trial, own), None
    times = trial.times([own, stage.nvccs])
    if verdict.kind is Kind.DIFFERENT:
        cause = blame.find(trial, lambda body: judge(trial, body).kind is not Kind.DIFFERENT)
    elif verdict.kind is not Kind.IDENTICAL and own_settings(stage).passes:
        verdict, cause = _held_to_the_plain_build(trial, own) or (verdict, None)
    registers = trial.registers(own), trial.registers(stage.nvccs)
    return Sample(trial.launch, verdict, Ratio.of(*times), registers, cause)


def _held_to_the_plain_build(trial: Trial, own: Body) -> tuple[Verdict, Cause] | None:
    """Rounding excuses nvshim's own fusing of products, but not one wrong bit from a pass."""
    (plain,) = build_all(trial.stage, [blame.PASS_FREE])
    if plain is None:
        return None
    trial.differences(trial.stage.load(plain.image))
    trial.snapshot.expect()

    def steady(body: Body) -> list[Any]:
        return [pair for pair in trial.differences(body).items() if pair[0] not in trial.variations]

    if not (found := steady(own)):
        return None
    verdict = Verdict(Kind.DIFFERENT, mismatch=describe(trial, *found[0]))
    return verdict, blame.find(trial, lambda body: not steady(body))


@dataclass(frozen=True)
class Watching:
    """One process."""

    session: Session
    at_each: Callable[[Session, Launch], int]

    def at_launch(self, launch: Launch) -> int:
        return self.at_each(self.session, launch)

    def at_unload(self, context: int, module: int) -> None:
        self.session.at_unload(context, module)


def summary(check: Check, shapes: Sequence[Shape], status: int) -> dict[str, Any]:
    by_kernel = defaultdict[str, list[Shape]](list)
    for each in shapes:
        by_kernel[each.kernel].append(each)
    total = sum(each.nanoseconds for each in shapes)
    names = filter(partial(matches, check.patterns), {*by_kernel, *check.samples, *check.skipped})
    rows = [_row(name, by_kernel[name], check, total) for name in sorted(names)]
    rows.sort(key=lambda row: -row["share"])
    timed = [row for row in rows if row["ratio"]]
    theirs = sum(row["share"] / row["ratio"] for row in timed)
    return {
        "version": VERSION,
        "command": "check",
        "status": status,
        "checked_share": sum(row["share"] for row in rows if row["samples"]),
        "ratio": sum(row["share"] for row in timed) / theirs if theirs else None,
        "kernels": rows,
    }


def _row(symbol: str, shapes: list[Shape], check: Check, total: int) -> dict[str, Any]:
    samples, time_taken = check.samples.get(symbol, []), sum(each.nanoseconds for each in shapes)
    worst = max(samples, key=lambda each: (each.verdict.kind, each.verdict.error), default=None)
    reasons = list(check.skipped.get(symbol, ()))
    if any(each.in_graphs for each in shapes):
        reasons.append(IN_GRAPH)
    ratio, spread = _weighted(samples, shapes)
    registers, nvcc_registers = (worst and worst.registers) or (None, None)
    row: dict[str, Any] = {
        "kernel": demangle(symbol),
        "symbol": symbol,
        "launches": sum(each.launches for each in shapes) or len(samples),
        "seconds": time_taken / 1e9,
        "share": time_taken / total if total else 0,
        "samples": len(samples),
        "ratio": ratio,
        "spread": spread,
        "registers": registers,
        "nvcc_registers": nvcc_registers,
        "verdict": str(worst.verdict.kind) if worst else "not checked",
        "largest_error": max((each.verdict.error for each in samples), default=0),
        "not_replayed": reasons or ["it was launched from the device"] * (not samples),
    }
    if worst and worst.verdict.kind is Kind.DIFFERENT:
        mismatch = (
            asdict(worst.verdict.mismatch) if worst.verdict.mismatch else {"fatal": worst.fatal}
        )
        row["difference"] = {
            "launch": str(worst.launch),
            **mismatch,
            **(asdict(worst.cause) if worst.cause else {}),
        }
    return row


def _weighted(samples: list[Sample], shapes: list[Shape]) -> Iterator[float | None]:
    """Each sample stands for its part of the time that its shape took."""
    timed = [(each.launch.sizes, each.ratio) for each in samples if each.ratio]
    weights = [
        (sum(shape.nanoseconds for shape in shapes if shape.sizes == sizes) or 1)
        / sum(other == sizes for other, _ in timed)
        for sizes, _ in timed
    ]
    pairs = list(zip(weights, (ratio for _, ratio in timed), strict=True))
    yield sum(weights) / sum(weight / each.value for weight, each in pairs) if pairs else None
    yield sum(weight * each.spread for weight, each in pairs) / sum(weights) if pairs else None
