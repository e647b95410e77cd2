"""Every `extern __shared__` array starts at one address, where LLVM takes each for an object."""

from nvshim.backend.call_graph import SYMBOL
from nvshim.ir.model import Module
from nvshim.ir.types import AddressSpace


def unite(module: Module) -> None:
    """Gives all their uses to the one with the largest alignment."""
    arrays = [
        each
        for each in module.globals.values()
        if each.address_space == AddressSpace.SHARED and each.initializer is None
        if module.types.resolve(each.type).kind == "array" and each.type.count == 0
    ]
    if len(arrays) < 2:
        return
    kept = max(arrays, key=lambda each: each.alignment or 1)
    calls = (each for function in module.definitions for each in function.assembly())
    named = {word for e in calls if e.assembly for word in SYMBOL.findall(e.assembly.template)}
    module.substitute({each.reference: kept.reference for each in arrays})
    module.keep(each.generic_address for each in arrays if each.name in named)  # for inline PTX
