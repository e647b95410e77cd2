"""nvshim's public API: what a device pass imports. See docs/passes.md.

The names load on first use, because every compile imports this package.
"""

TYPE_CHECKING = False  # as in typing, which is slow to import

if TYPE_CHECKING:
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
        Type,
        Value,
        Variable,
        device_pass,
    )

__all__ = [
    "Access",
    "AddressSpace",
    "Attributes",
    "Block",
    "Builder",
    "ControlFlow",
    "Function",
    "Instruction",
    "Location",
    "Loop",
    "Module",
    "Type",
    "Value",
    "Variable",
    "device_pass",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'nvshim' has no attribute {name!r}")
    from nvshim.instrument import api

    return getattr(api, name)
