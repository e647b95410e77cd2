"""The instructions that become IR instructions or intrinsics, by family."""

from nvshim.frontend.lifter.native import (  # noqa: F401 (each adds to the table of forms)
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
