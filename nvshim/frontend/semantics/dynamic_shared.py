"""Every `extern __shared__` array starts at one address, where LLVM takes each for an object."""

from nvshim.ir.model import Module
from nvshim.ir.types import AddressSpace


def unite(module: Module) -> bool:
    """Gives all their uses to the one with the largest alignment. Returns whether any changed."""
    arrays = [
        each
        for each in module.globals.values()
        if each.address_space == AddressSpace.SHARED and each.initializer is None
        if module.types.resolve(each.type).kind == "array" and each.type.count == 0
    ]
    if len(arrays) < 2:
        return False
    kept = max(arrays, key=lambda each: each.alignment or 1)
    module.substitute({each.reference: kept.reference for each in arrays})
    return True
