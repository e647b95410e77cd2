"""Many batches side by side, and then the saving and shrinking of what they found."""

import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from fuzz import processes, standalone
from fuzz.comparison import Comparison, Outcome
from fuzz.generator.flavours import FILE_KERNELS, Flavour
from fuzz.generator.kernels import Kernel, generate
from fuzz.shrink import shrink
from fuzz.summary import Summary
from fuzz.verdicts import WRONG_RESULTS, Verdict

_MOST_SAVED = 40  # for each verdict


@dataclass(frozen=True)
class Campaign:
    comparison: Comparison
    numbers: range
    flavour: Flavour | None
    focus: Collection[str]
    jobs: int
    most_shrunk: int
    folder: Path

    def run(self, summary: Summary) -> None:
        """Each batch is counted and saved as it ends, so an interruption loses only the others."""
        pool = ThreadPoolExecutor(self.jobs)
        try:
            self._collect(pool, summary)
            list(pool.map(self._shrink, self._unlike(summary.findings)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _collect(self, pool: ThreadPoolExecutor, summary: Summary) -> None:
        start = time.monotonic()
        batches = [list(each) for _, each in groupby(self.numbers, lambda n: n // FILE_KERNELS)]
        self.folder.mkdir(parents=True, exist_ok=True)
        for batch in as_completed([pool.submit(self._batch, each) for each in batches]):
            known = len(summary.findings)
            saved = summary.verdicts.copy()
            for outcome in batch.result():
                summary.add(outcome)
            summary.seconds = time.monotonic() - start
            summary.write(self.folder / "summary.json")
            for each in summary.findings[known:]:
                saved[each.verdict] += 1
                if saved[each.verdict] <= _MOST_SAVED:
                    self._save_one(each, each.kernel.name)

    def _batch(self, numbers: list[int]) -> list[Outcome]:
        processes.check_stop()
        return self.comparison.outcomes([generate(n, self.flavour, self.focus) for n in numbers])

    def _save_one(self, outcome: Outcome, name: str) -> None:
        options = self.comparison.tested.options(outcome.kernel.flavour)
        folder = self.folder / outcome.verdict.name.lower() / name
        standalone.save(outcome.kernel, folder, options, f"{outcome.verdict}: {outcome.detail}")

    def _unlike(self, findings: list[Outcome]) -> list[Outcome]:
        """Those to shrink: small ones with no shape in common, which likely differ in cause."""
        chosen: list[Outcome] = []
        for each in sorted(findings, key=lambda each: len(each.kernel.shapes)):
            is_new = all(each.kernel.shapes.isdisjoint(other.kernel.shapes) for other in chosen)
            if is_new and each.verdict in WRONG_RESULTS:
                chosen.append(each)
        return chosen[: self.most_shrunk]

    def _shrink(self, outcome: Outcome) -> None:
        def fails(kernels: Sequence[Kernel]) -> list[bool]:
            with suppress(KeyboardInterrupt):  # what is reached by then is still saved
                outcomes = self.comparison.outcomes(kernels, explain=False)
                return [each.verdict == Verdict.FAULT for each in outcomes]
            return [False] * len(kernels)

        small = shrink(outcome.kernel, fails, lambda: not processes.stopping.is_set())
        if small is not outcome.kernel:
            outcome = replace(outcome, kernel=small)
            with suppress(KeyboardInterrupt):
                outcome = self.comparison.outcomes([small])[0]
            self._save_one(outcome, f"{small.name}-shrunk")
