"""Compares nvshim's PTX with cicc's: all that the host, the linker or the driver can see."""

import math
from collections.abc import Collection, Iterator, Sequence

from nvshim.backend.call_graph import GENERATED, SYSTEM_CALLS
from nvshim.formats import ptx

_LIMITS = frozenset({"maxntid", "reqntid", "minnctapersm", "maxnreg"})


def differences(
    ours: ptx.Module, reference: ptx.Module, relocatable: bool, changed: Collection[str] = ()
) -> Iterator[str]:
    """A pass or an edit may give other limits to the kernels that it has `changed`."""
    for name, function in reference.functions.items():
        twin = ours.functions.get(name)
        is_shared = function.is_kernel or (relocatable and function.linkage)
        if twin and is_shared:
            faults = _function_faults(
                twin, function, relocatable, _LIMITS if name in changed else ()
            )
            yield from (f"{name}: {fault}" for fault in faults)
        elif is_shared and function.is_defined:
            yield f"{name} is missing"
    for name, function in ours.functions.items():
        # A call that nvcc proved dead could name a function that no device code defines.
        is_new = name not in reference.functions and name not in SYSTEM_CALLS
        if is_new and not function.is_defined:
            yield f"{name} is called, but is no device function"
    for name, variable in reference.variables.items():
        if GENERATED.search(name):
            continue
        if twin_variable := ours.variables.get(name):
            yield from (f"{name}: {fault}" for fault in _variable_faults(twin_variable, variable))
        elif variable.linkage != "extern" and variable.space != "shared":
            yield f"{name} is missing"


def _function_faults(
    ours: ptx.Function, reference: ptx.Function, relocatable: bool, free: Collection[str]
) -> Iterator[str]:
    for part in ("parameters", "results"):
        mine, theirs = _layouts(getattr(ours, part)), _layouts(getattr(reference, part))
        if mine != theirs:
            yield f"the (size, alignment) of its {part} are {mine}, not {theirs}"
    may_show = reference.is_kernel and not reference.linkage and not relocatable
    linkages = ("", "visible") if may_show else (reference.linkage,)
    if reference.is_defined and not (ours.is_defined and ours.linkage in linkages):
        yield f"its linkage is '{ours.linkage}', not '{reference.linkage}'"
    if reference.is_kernel and reference.is_defined:
        for directive in sorted({*ours.directives, *reference.directives}.difference(free)):
            if directive == "maxnreg" and _register_limit(ours) <= _register_limit(reference):
                continue  # nvshim's own tuning
            if _dimensions(ours, directive) != _dimensions(reference, directive):
                yield f"its .{directive} differs"


def _register_limit(kernel: ptx.Function) -> float:
    return float(kernel.directives.get("maxnreg", [math.inf])[0])


def _layouts(parameters: Sequence[ptx.Variable]) -> list[tuple[int, int]]:
    return [(parameter.size, parameter.align) for parameter in parameters]


def _dimensions(function: ptx.Function, directive: str) -> tuple[object, ...] | None:
    values = function.directives.get(directive)
    return None if values is None else (*values, 1, 1, 1)[:3]


def _variable_faults(ours: ptx.Variable, reference: ptx.Variable) -> Iterator[str]:
    for part in ("space", "size", "managed", "linkage"):
        if getattr(ours, part) != getattr(reference, part):
            yield f"its {part} is '{getattr(ours, part)}', not '{getattr(reference, part)}'"
    if ours.align < reference.align:
        yield f"its alignment is {ours.align}, not {reference.align}"
