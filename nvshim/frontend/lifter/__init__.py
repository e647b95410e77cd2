"""The `ptx` front end: lifts PTX to LLVM IR."""

from nvshim.frontend.lifter.module import lift

__all__ = ["lift"]
