"""Tells `wmma` accesses and atomics in inline PTX which memory they use, as LLVM does not.

Only if they name it does ptxas fetch whole tiles from shared memory with one instruction, and
spare an atomic the test of its address and the wait for an unused result.
"""

import re
from dataclasses import replace

from nvshim.ir import syntax
from nvshim.ir.model import Function, Instruction, Value, parse_type
from nvshim.transforms.addresses import origins

_TILE_ACCESS = re.compile(r"@llvm\.nvvm\.wmma\.\w+\.(?:load|store)\.[\w.]+\.p0\(")
_ATOMIC_START = re.compile(r'(asm [\w ]*"[{ ]*atom)\.')
# One instruction. Those with a space, vectors or a cache hint are left as they are.
_LONE_ATOMIC = re.compile(
    r"[{ ]*atom(?:\.(?!global|shared|v\d)\w+)+\s+\$0,\s*\[\$1\](?:,\s*\$[23])+;[\s}]*"
)
_NAMES = {1: "global", 3: "shared"}


def name_address_spaces(function: Function) -> bool:
    """Returns whether any changed. Every value must have a name."""
    body = function.body or ""
    if "@llvm.nvvm.wmma." not in body and "atom." not in body:
        return False
    definitions, changed = function.definitions(), False
    for access in filter(_is_generic, function.instructions()):
        pointer = access.operands[0].text
        spaces = {_space(origin, function) for origin in origins(pointer, definitions)}
        if len(spaces) == 1 and (space := spaces.pop()) in _NAMES:
            _specialise(access, space)
            changed = True
    return changed


def _is_generic(access: Instruction) -> bool:
    """Whether it is such an access, with a generic address as its first argument."""
    if access.opcode != "call":
        return False
    if _ATOMIC_START.search(access.text) and (assembly := access.call.assembly):
        template, constraints = assembly
        is_lone = bool(_LONE_ATOMIC.fullmatch(template)) and constraints.count("=") == 1
        return is_lone and access.operands[0].type.text == "ptr"
    return bool(_TILE_ACCESS.search(access.text))


def _specialise(access: Instruction, space: int) -> None:
    function, call = access.block.function, access.call
    pointer, *rest = call.arguments
    cast = Value(parse_type(f"ptr addrspace({space})"), function.fresh_name("placed"))
    access.insert_before(f"{cast.text} = addrspacecast ptr {pointer.text} to {cast.type}")
    if call.callee:
        types = [cast.type, *(each.type for each in rest)]
        target = function.module.declare(f"{call.callee[:-1]}{space}", call.type, types).reference
    else:
        target = _ATOMIC_START.sub(rf"\1.{_NAMES[space]}.", call.target, count=1)
    access.call = replace(call, target=target, arguments=(cast, *rest))


def _space(origin: str, function: Function) -> int:
    """0 where it is not known."""
    if origin[0] == "%":
        pointers = (p.reference for p in function.parameters if "byval" not in p.attributes)
        return int(function.is_kernel and origin in pointers)
    names = [syntax.unquote(name[1:]) for name in syntax.references(origin) if name[0] == "@"]
    variable = function.module.globals.get(names[0]) if len(names) == 1 else None
    return variable.address_space if variable else 0
