"""Keeps the addresses of shared variables out of the tables that LLVM makes of a `switch`.

A table lies in global memory, where PTX allows no such address as an initial value.
"""

import re

from nvshim.ir.model import Module

_TABLE = re.compile(r'\n@"?switch\.table\..*addrspace\(3\) @')


def hold_shared_addresses(ir: str) -> bool:
    return bool(_TABLE.search(ir))


def forbid(ir: str) -> str:
    """In every function, since an address may reach the `switch` as an argument or a result."""
    module = Module.parse(ir)
    for function in module.definitions:
        function.attributes.set_string("no-jump-tables", "true")
    return str(module)
