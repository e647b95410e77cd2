"""Builds a batch of kernels with both compilers, runs them, and gives each a verdict."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fuzz.compilers import Build, BuildError, BuildTimeoutError, Compiler
from fuzz.generator.flavours import FUSING
from fuzz.generator.kernels import Kernel
from fuzz.generator.sources import write_sources
from fuzz.generator.tree import BLOCK, Node
from fuzz.gpu.runner import Failure, Result, Runner
from fuzz.probes import FIRED
from fuzz.verdicts import Opinions, Verdict, judge

_RERUNS = 5
_NOTE = "nvshim: "  # starts its notes and warnings, each of which counts against the whole file


@dataclass
class Outcome:
    kernel: Kernel
    verdict: Verdict
    detail: str = ""
    results: tuple[Result, ...] = ()  # of the first run of each build
    notes: list[str] = field(default_factory=list)  # of fallbacks
    transforms: set[str] = field(default_factory=set)


class _ReferenceBuildError(BuildError):
    """From nvcc, which leaves nothing to compare with."""


@dataclass(frozen=True)
class Comparison:
    reference: Compiler
    tested: Compiler
    runner: Runner | None  # without one, kernels are only built

    def outcomes(self, kernels: Sequence[Kernel], explain: bool = True) -> list[Outcome]:
        """Without `explain`, every difference counts as a fault and costs no further builds."""
        try:
            return self._compare(kernels, explain)
        except BuildError as error:
            failure = error
        try:
            self._compare([replace(kernels[0], body=Node(BLOCK, ()))], False)
        except BuildError:  # no kernel is to blame
            return [Outcome(each, Verdict.FAILED_BUILD, str(failure)) for each in kernels]
        return self._bisect(kernels, explain, failure)

    def _bisect(
        self, kernels: Sequence[Kernel], explain: bool, failure: BuildError
    ) -> list[Outcome]:
        is_nvccs = isinstance(failure, _ReferenceBuildError)
        verdict = Verdict.NVCC_FAILS if is_nvccs else Verdict.FAILED_BUILD
        if len(kernels) == 1:
            return [Outcome(kernels[0], verdict, str(failure))]
        found = []
        for half in (kernels[: len(kernels) // 2], kernels[len(kernels) // 2 :]):
            try:
                found += self._compare(half, explain)
            except BuildError as error:
                found += self._bisect(half, explain, error)
        if all(each.verdict != verdict for each in found):
            detail = f"only with the kernels up to {kernels[-1].name} in one file: {failure}"
            found[0] = Outcome(kernels[0], verdict, detail)
        return found

    def _compare(self, kernels: Sequence[Kernel], explain: bool) -> list[Outcome]:
        with tempfile.TemporaryDirectory(prefix="fuzz") as folder:
            sources = write_sources(kernels, Path(folder))
            try:
                return self._compare_files(kernels, sources, explain)
            except BuildTimeoutError as error:
                return _unfinished(kernels, Verdict.FAILED_BUILD, error)

    def _compare_files(
        self, kernels: Sequence[Kernel], sources: list[Path], explain: bool
    ) -> list[Outcome]:
        flavour = kernels[0].flavour
        try:  # first, since nvshim runs the same cicc
            reference = self.reference.build(sources, flavour)
        except BuildTimeoutError as error:
            return _unfinished(kernels, Verdict.NVCC_HANGS, error)
        except BuildError as error:
            raise _ReferenceBuildError(error) from error
        tested = self.tested.build(sources, flavour)
        outcomes = [Outcome(each, Verdict.BUILT) for each in kernels]
        if self.runner:
            pairs = zip(self._run(reference, kernels), self._run(tested, kernels), strict=True)
            for outcome, (theirs, ours) in zip(outcomes, pairs, strict=True):
                _first_verdict(outcome, theirs, ours)
        if explain and (differing := [each for each in outcomes if each.verdict == Verdict.FAULT]):
            self._explain(differing, sources, reference, tested)
        _read_messages(tested.messages, outcomes)
        return outcomes

    def _run(self, build: Build, kernels: Sequence[Kernel]) -> list[Result]:
        assert self.runner
        return self.runner.run(build.cubin, [each.launch for each in kernels])

    def _explain(
        self, outcomes: list[Outcome], sources: list[Path], reference: Build, tested: Build
    ) -> None:
        """Asks for the cheap opinions first, and for each only while the kernel is in doubt."""
        kernels = [each.kernel for each in outcomes]
        flavour, count, nvcc = kernels[0].flavour, len(kernels), self.reference
        theirs, ours = (self._run(each, kernels * _RERUNS) for each in (reference, tested))
        opinions = [
            Opinions([each.results[0], *theirs[at::count]], [each.results[1], *ours[at::count]])
            for at, each in enumerate(outcomes)
        ]

        def ask(build: Callable[[], Build]) -> dict[int, Result]:
            doubtful = [at for at in range(count) if judge(opinions[at]) == Verdict.FAULT]
            try:
                results = self._run(build(), [kernels[at] for at in doubtful]) if doubtful else []
            except BuildError as error:
                results = [Failure(str(error))] * len(doubtful)
            return dict(zip(doubtful, results, strict=True))

        alone = write_sources(kernels, sources[0].parent / "alone")
        for at, result in ask(lambda: nvcc.build_unoptimised(alone, flavour, nvcc)).items():
            opinions[at].reference_unoptimised = result
        for at, result in ask(lambda: nvcc.with_flags("-G").build(alone, flavour)).items():
            opinions[at].reference_debug = result
        # The whole file, since some of nvshim's choices depend on all of a unit.
        for at, result in ask(
            lambda: self.tested.build_unoptimised(sources, flavour, nvcc)
        ).items():
            opinions[at].tested_unoptimised = result
        for outcome, each in zip(outcomes, opinions, strict=True):
            outcome.verdict, outcome.detail = judge(each), str(each)


def _unfinished(kernels: Sequence[Kernel], verdict: Verdict, error: BuildError) -> list[Outcome]:
    detail = f"{kernels[0].name} to {kernels[-1].name}: {error}"
    return [Outcome(each, verdict, detail) for each in kernels]


def _first_verdict(outcome: Outcome, theirs: Result, ours: Result) -> None:
    outcome.results = (theirs, ours)
    if isinstance(theirs, Failure):
        outcome.verdict, outcome.detail = Verdict.FAILED_LAUNCH, f"nvcc's build: {theirs.reason}"
    elif isinstance(ours, Failure):
        outcome.verdict, outcome.detail = Verdict.FAILED_LAUNCH, f"the tested build: {ours.reason}"
    elif ours == theirs:
        outcome.verdict = Verdict.SAME
    else:
        is_fused = outcome.kernel.flavour == FUSING
        outcome.verdict = Verdict.FUSED_OTHERWISE if is_fused else Verdict.FAULT


def _read_messages(messages: list[str], outcomes: list[Outcome]) -> None:
    by_name = {each.kernel.name: each for each in outcomes}
    for line in messages:
        if line.startswith(FIRED):
            transform, *names = line.removeprefix(FIRED).split()
            for name in by_name.keys() & names:
                by_name[name].transforms.add(transform)
        elif line.startswith(_NOTE):
            for each in outcomes:
                each.notes.append(line)
    for each in outcomes:
        if each.notes and each.verdict in (Verdict.SAME, Verdict.BUILT):
            each.verdict, each.detail = Verdict.FELL_BACK, "\n".join(each.notes)
