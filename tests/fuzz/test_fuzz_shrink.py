"""The shrinker, against oracles that only read the text."""

from fuzz.generator.flavours import FLAVOURS
from fuzz.generator.kernels import generate
from fuzz.shrink import shrink


def long_kernel_with(word):
    kernels = (generate(n, FLAVOURS["plain"]) for n in range(600))
    return max((each for each in kernels if word in each.text), key=lambda each: len(each.shapes))


def test_only_the_cause_is_left():
    kernel, rounds = long_kernel_with("__brev"), []

    def fails(kernels):
        rounds.append(len(kernels))
        assert len({each.name for each in kernels}) == len(kernels)
        return ["__brev" in each.text for each in kernels]

    small = shrink(kernel, fails)
    assert len(kernel.shapes) > 3
    assert (small.name, len(small.shapes), small.text.count("__brev")) == (kernel.name, 1, 1)
    assert len(rounds) < 12 < max(rounds)


def test_a_kernel_that_fails_only_whole_is_kept():
    kernel = long_kernel_with("__syncthreads")
    assert shrink(kernel, lambda kernels: [False] * len(kernels)) is kernel


def test_shrinking_stops_when_time_is_up():
    kernel = long_kernel_with("__syncthreads")
    assert shrink(kernel, lambda kernels: [True] * len(kernels), lambda: False) is kernel
