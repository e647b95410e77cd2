"""nvshim's public API: `compile`, and what a device pass imports.

See docs/python.md and docs/passes.md. The names load on first use, because every compile imports
this package.
"""

TYPE_CHECKING = False  # as in typing, which is slow to import

if TYPE_CHECKING:
    from nvshim.compiler import NVCC, CompileError, Result, compile, pass_options
    from nvshim.instrument.api import (
        Access,
        AddressSpace,
        Attributes,
        Block,
        Builder,
        ControlFlow,
        Function,
        Instruction,
        Location,
        Loop,
        Module,
        Ordering,
        Stream,
        Type,
        Value,
        Variable,
        device_pass,
    )

__all__ = [
    "NVCC",
    "Access",
    "AddressSpace",
    "Attributes",
    "Block",
    "Builder",
    "CompileError",
    "ControlFlow",
    "Function",
    "Instruction",
    "Location",
    "Loop",
    "Module",
    "Ordering",
    "Result",
    "Stream",
    "Type",
    "Value",
    "Variable",
    "compile",
    "device_pass",
    "pass_options",
]
_OF_COMPILER = ("NVCC", "CompileError", "Result", "compile", "pass_options")


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'nvshim' has no attribute {name!r}")
    from importlib import import_module

    home = "compiler" if name in _OF_COMPILER else "instrument.api"
    return getattr(import_module(f"nvshim.{home}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
