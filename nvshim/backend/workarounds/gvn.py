"""GVN looks for another extension of a constant expression among all functions, and aborts.

It does so to follow a load's address through a phi. The constant is a shared address in 32 bits.
"""

from collections.abc import Sequence

from nvshim.ir.model import Function
from nvshim.ir.types import I32, AddressSpace


def spare_widened_addresses(functions: Sequence[Function], optimized: bool) -> str:
    # Before optimisation, any such integer may yet turn out to be a constant.
    causes = [_widens_address] if optimized else [_widens_address, _makes_shared_pointer]
    return f"-enable-gvn-memdep={int(not any(has(each) for has in causes for each in functions))}"


def _widens_address(function: Function) -> bool:
    extensions = function.find("sext", "zext") if function.constants("ptrtoint") else ()
    return any(each.operands[0].type == I32 and each.operands[0].expression for each in extensions)


def _makes_shared_pointer(function: Function) -> bool:
    casts = function.find("inttoptr") if function.uses_space(AddressSpace.SHARED) else ()
    shared = (each for each in casts if each.type.address_space == AddressSpace.SHARED)
    return any(each.operands[0].is_local for each in shared)
