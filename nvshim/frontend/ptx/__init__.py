"""The `ptx` front end: lifts PTX to LLVM IR."""

from nvshim.frontend.ptx.module import lift

__all__ = ["lift"]
