"""A front end's mark on a function that must come from nvcc's PTX to keep its meaning."""

from nvshim.ir import reader
from nvshim.ir.model import Function, Module

_ATTRIBUTE = "nvshim-distrusted"


def mark(function: Function, reason: str) -> None:
    function.attributes.set_string(_ATTRIBUTE, reason)


def reasons(ir: str) -> dict[str, str]:
    """By symbol."""
    functions = Module.parse(ir).definitions if reader.has_string(ir, _ATTRIBUTE) else ()
    return {each.name: why for each in functions if (why := each.attributes.get(_ATTRIBUTE))}
