"""Tells `wmma` loads and stores which memory they use, which LLVM's inference leaves out.

Only for one that names shared memory does ptxas fetch whole tiles with a single instruction.
"""

import re
from dataclasses import replace

from nvshim.ir import syntax
from nvshim.ir.model import Function, Value, parse_type
from nvshim.optimizer.addresses import origins

_GENERIC_ACCESS = re.compile(r"@llvm\.nvvm\.wmma\.\w+\.(?:load|store)\.[\w.]+\.p0\(")
_GLOBAL, _SHARED = 1, 3


def name_address_spaces(function: Function) -> bool:
    """Returns whether any changed. Every value must have a name."""
    if "@llvm.nvvm.wmma." not in (function.body or ""):
        return False
    module, definitions, changed = function.module, function.definitions(), False
    for access in function.instructions():
        if not _GENERIC_ACCESS.search(access.text):
            continue
        call = access.call
        pointer, *rest = call.arguments
        spaces = {_space(origin, function) for origin in origins(pointer.text, definitions)}
        if spaces not in ({_GLOBAL}, {_SHARED}):
            continue
        space, generic = spaces.pop(), module.functions[call.callee or ""]
        cast = Value(parse_type(f"ptr addrspace({space})"), function.fresh_name("tile"))
        access.insert_before(f"{cast.text} = addrspacecast ptr {pointer.text} to {cast.type}")
        types = [cast.type, *(each.type for each in rest)]
        specific = module.declare(f"{generic.name[:-1]}{space}", generic.result, types)
        access.call = replace(call, target=specific.reference, arguments=(cast, *rest))
        changed = True
    return changed


def _space(origin: str, function: Function) -> int | None:
    if origin[0] == "%":
        pointers = (
            each.reference for each in function.parameters if "byval" not in each.attributes
        )
        return _GLOBAL if function.is_kernel and origin in pointers else None
    names = [syntax.unquote(name[1:]) for name in syntax.references(origin) if name[0] == "@"]
    variable = function.module.globals.get(names[0]) if len(names) == 1 else None
    return variable.address_space if variable else None
