"""What a difference between two builds of a kernel means."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from fuzz.gpu.runner import Failure, Result


class Verdict(StrEnum):
    SAME = "same"
    BUILT = "built"  # and not run
    FELL_BACK = "fell back"  # and gave the same result, if it was run
    FUSED_OTHERWISE = "fused otherwise"
    VARIES = "varies"
    NVCC_DISAGREES = "nvcc disagrees with itself"
    PTXAS_DISAGREES = "ptxas disagrees with itself"
    FAULT = "nvshim's fault"
    FAILED_LAUNCH = "failed launch"
    FAILED_BUILD = "failed build"
    NVCC_FAILS = "nvcc fails to build"
    NVCC_HANGS = "nvcc hangs on its file"


WRONG_RESULTS = (Verdict.FAULT, Verdict.PTXAS_DISAGREES)  # which nvcc's users do not get
FAILURES = (*WRONG_RESULTS, Verdict.FAILED_LAUNCH, Verdict.FAILED_BUILD)


_NOT_ASKED = Failure("not needed")


@dataclass
class Opinions:
    reference: Sequence[Result]  # several runs of nvcc's build
    tested: Sequence[Result]
    reference_unoptimised: Result = _NOT_ASKED  # the same PTX through `ptxas -O0`
    tested_unoptimised: Result = _NOT_ASKED
    reference_debug: Result = _NOT_ASKED  # `nvcc -G`, which also leaves out cicc's optimiser

    def __str__(self) -> str:
        """With a letter for each distinct result."""
        letters: dict[Result, str] = {}

        def spell(*results: Result) -> str:
            return "".join(
                f"({each.reason[:80]})"
                if isinstance(each, Failure)
                else letters.setdefault(each, chr(ord("A") + len(letters)))
                for each in results
            )

        return (
            f"nvcc {spell(*self.reference)}, with ptxas -O0 {spell(self.reference_unoptimised)}, "
            f"with -G {spell(self.reference_debug)}; "
            f"tested {spell(*self.tested)}, with ptxas -O0 {spell(self.tested_unoptimised)}"
        )


def judge(opinions: Opinions) -> Verdict:
    """For a kernel whose builds both ran, and did not agree."""
    expected, tested = opinions.reference[0], set(opinions.tested)
    if len(set(opinions.reference)) > 1:
        return Verdict.VARIES
    if tested == {opinions.reference_debug}:
        return Verdict.NVCC_DISAGREES
    third = opinions.reference_unoptimised
    if third != expected and not isinstance(third, Failure):
        return Verdict.NVCC_DISAGREES
    # A result that varies is a race that nvcc's build does not have, whatever -O0 makes of it.
    if len(tested) == 1 and opinions.tested_unoptimised == expected:
        return Verdict.PTXAS_DISAGREES
    return Verdict.FAULT
