"""Keeps the addresses of shared variables out of the tables that LLVM makes of a `switch`.

A table lies in global memory, where PTX allows no such address as an initial value.
"""

from nvshim.ir.model import Function, Module
from nvshim.ir.types import AddressSpace
from nvshim.transforms.transform import Context, transform


def hold_shared_addresses(module: Module) -> bool:
    tables = (each for each in module.globals.values() if each.name.startswith("switch.table."))
    return any(each.uses_space(AddressSpace.SHARED) for each in tables)


@transform("forbid-lookup-tables", required=True)
def forbid_lookup_tables(function: Function, context: Context) -> None:
    # In every function, since an address may reach the `switch` as an argument or a result.
    function.attributes.set_string("no-jump-tables", "true")
