"""Copies of 128 bytes or more, which NVPTXLowerAggrCopies turns into loops."""

import re
from collections.abc import Mapping
from dataclasses import replace

from nvshim.ir.model import Function, Instruction, Value
from nvshim.ir.types import PTR

_LOOP_SIZE = 128
_LARGE_LOAD = re.compile(r"= load (?:volatile )?(?:[\[{%]|<\{|<\d\d)")


def move_in_one_space(function: Function) -> bool:
    """A `memmove` between two address spaces is deleted, for want of a way to compare them."""
    if "@llvm.memmove." not in (function.body or ""):
        return False
    moves = [each for each in function.instructions() if _is_move_between_spaces(each)]
    for move in moves:
        to, source, *rest = move.operands
        arguments = (_generic(to, move), _generic(source, move), *rest)
        name, types = f"llvm.memmove.p0.p0.{rest[0].type}", [each.type for each in arguments]
        callee = function.module.declare(name, "void", types)
        move.call = replace(move.call, target=callee.reference, arguments=arguments)
    return bool(moves)


def _is_move_between_spaces(call: Instruction) -> bool:
    if not (call.callee or "").startswith("llvm.memmove."):
        return False
    to, source, size, _ = call.operands
    return to.type != source.type and (size.integer is None or size.integer >= _LOOP_SIZE)


def _generic(pointer: Value, user: Instruction) -> Value:
    if pointer.type == PTR:
        return pointer
    name = user.block.function.fresh_name("generic")
    user.insert_before(f"{name} = addrspacecast {pointer.type} {pointer.text} to ptr")
    return Value(PTR, name, pointer.attributes)


def load_before_storing(function: Function) -> bool:
    """A large value that is only stored is read at the store, a byte at a time and upwards."""
    if not _LARGE_LOAD.search(function.body or ""):
        return False
    definitions = function.definitions()
    stores = [
        each
        for each in function.instructions()
        if each.opcode == "store" and _is_unsafe_copy(each, definitions)
    ]
    for store in stores:
        value = store.operands[0]
        loaded = function.fresh_name("loaded")
        store.insert_before(f"{loaded} = freeze {value}")
        store.set_operand(0, value.named(loaded))
    return bool(stores)


def _is_unsafe_copy(store: Instruction, definitions: Mapping[str, Instruction]) -> bool:
    value, to = store.operands
    load = definitions.get(value.text)
    types = store.block.function.module.types
    if not load or load.opcode != "load" or types.store_size(value.type) < _LOOP_SIZE:
        return False
    # Unoptimised code copies whole local variables so, which cannot overlap in part.
    ends = [definitions.get(pointer.text) for pointer in (to, load.operands[0])]
    return load.next is not store or not any(end and end.opcode == "alloca" for end in ends)
