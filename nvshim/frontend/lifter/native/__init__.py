"""The instructions that become IR instructions or intrinsics, by family."""

from nvshim.frontend.lifter.native import (
    atomics,
    bits,
    calls,
    comparisons,
    conversions,
    floats,
    integers,
    memory,
    moves,
    threads,
)

__all__ = [
    "atomics",
    "bits",
    "calls",
    "comparisons",
    "conversions",
    "floats",
    "integers",
    "memory",
    "moves",
    "threads",
]
