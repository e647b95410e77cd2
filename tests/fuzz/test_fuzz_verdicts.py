"""Verdicts, and the runner's recovery, with stand-ins for the compilers and the GPU."""

import os
import threading
from dataclasses import dataclass, replace

import pytest

from fuzz.comparison import Comparison
from fuzz.compilers import Build, BuildError
from fuzz.generator.kernels import generate
from fuzz.gpu.driver import DriverError
from fuzz.gpu.runner import Failure, Runner
from fuzz.summary import Summary
from fuzz.verdicts import Opinions, Verdict, judge


@pytest.mark.parametrize(
    ("opinions", "verdict"),
    [
        (Opinions("AA", "BB", "A", "B", "A"), Verdict.FAULT),
        (Opinions("AA", "BB", "A", "C", "C"), Verdict.FAULT),
        (Opinions("AA", "BA", "A", "A", "A"), Verdict.FAULT),
        (Opinions("AA", "BB", Failure("no"), "B", Failure("no")), Verdict.FAULT),
        (Opinions("AC", "BB", "A", "B", "A"), Verdict.VARIES),
        (Opinions("AA", "BB", "B", "B", "A"), Verdict.NVCC_DISAGREES),
        (Opinions("AA", "BB", "A", "B", "B"), Verdict.NVCC_DISAGREES),
        (Opinions("AA", "BB", "A", "A", "A"), Verdict.PTXAS_DISAGREES),
    ],
    ids=str,
)
def test_judging(opinions, verdict):
    assert judge(opinions) == verdict


class FakeDevice:
    """Its cubins are words such as `k1=fault`. Any other kernel gives `right`."""

    architecture = "sm_90"

    def load(self, cubin):
        self.results = dict(word.split("=") for word in cubin.decode().split())

    def run(self, launch):
        result = self.results.get(launch.kernel, "right")
        if result == "fault":
            raise DriverError("illegal address")
        if result == "crash":
            os._exit(1)
        if result == "hang":
            threading.Event().wait()
        return result


@dataclass(frozen=True)
class FakeCompiler:
    cubin: bytes = b""
    messages: tuple = ()
    rejects: str = "\0"

    def build(self, sources, flavour):
        if self.rejects in sources[0].read_text():
            raise BuildError("rejected")
        return Build(self.cubin, list(self.messages))

    def build_unoptimised(self, sources, flavour, assembler):
        return self.build(sources, flavour)

    def with_flags(self, *flags):
        return self


@pytest.fixture
def runner():
    runner = Runner(FakeDevice, timeout=2)
    yield runner
    runner.close()


def test_the_runner_goes_on_after_a_fault_a_crash_and_a_hang(runner):
    launches = [generate(number).launch for number in range(5)]
    assert runner.run(b"k1=fault k2=crash k3=hang", launches) == [
        "right",
        Failure("illegal address"),
        Failure("the driver crashed"),
        Failure("timed out"),
        "right",
    ]


def test_each_kernel_of_a_batch_gets_its_own_verdict(runner):
    tested = FakeCompiler(b"k1=wrong k2=fault", rejects=" k4(u32")
    outcomes = Comparison(FakeCompiler(), tested, runner).outcomes([*map(generate, range(6))])
    assert [each.verdict for each in outcomes] == [
        *(Verdict.SAME, Verdict.FAULT, Verdict.FAILED_LAUNCH),
        *(Verdict.SAME, Verdict.FAILED_BUILD, Verdict.SAME),
    ]


def test_a_kernel_that_nvcc_cannot_build_is_not_held_against_nvshim(runner):
    comparison = Comparison(*[FakeCompiler(rejects=" k1(u32")] * 2, runner)
    verdicts = [each.verdict for each in comparison.outcomes([*map(generate, range(3))])]
    assert verdicts == [Verdict.SAME, Verdict.NVCC_FAILS, Verdict.SAME]


def test_a_fallback_is_shown_and_hides_no_fault(runner):
    note = "nvshim: note: kernels.cu (sm_90) uses IR lifted from nvcc's PTX: k0 is odd"
    tested = replace(FakeCompiler(b"k1=wrong"), messages=(note,))
    summary = Summary()
    for each in Comparison(FakeCompiler(), tested, runner).outcomes([*map(generate, range(3))]):
        summary.add(each)
    assert summary.verdicts == {Verdict.FELL_BACK: 2, Verdict.FAULT: 1}
    assert f"3 {note}" in str(summary)
    assert summary.has_failures
