"""Which functions are libdevice's math."""

from nvshim.ir.model import Function

PREFIX = "__nv_"


def is_math(function: Function) -> bool:
    name = function.name
    return (
        name.startswith(PREFIX)
        and name.islower()
        and not name.endswith("_impl")
        and function.linkage == "internal"
        and any(each.type.text in ("float", "double") for each in function.parameters)
    )


def is_not_math(function: Function) -> bool:
    return not is_math(function)


def owns(function: Function) -> bool:
    """Its other functions and its helpers too. Unlike the toolkit's headers, it has no lines."""
    is_named = function.name.startswith((PREFIX, "__internal_"))
    return is_named and function.linkage == "internal" and "dbg" not in function.metadata
