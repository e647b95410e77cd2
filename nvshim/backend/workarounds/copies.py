"""Copies of 128 bytes or more, which NVPTXLowerAggrCopies turns into loops."""

from collections.abc import Mapping
from dataclasses import replace

from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Value
from nvshim.ir.types import PTR

_LOOP_SIZE = 128


def move_in_one_space(function: Function) -> bool:
    """A `memmove` between two address spaces is deleted, for want of a way to compare them."""
    moves = list(filter(_is_between_spaces, function.calls("llvm.memmove.")))
    for move in moves:
        to, source, *rest = move.operands
        arguments = (_generic(to, move), _generic(source, move), *rest)
        name, types = f"llvm.memmove.p0.p0.{rest[0].type}", [each.type for each in arguments]
        callee = function.module.declare(name, "void", types)
        move.call = replace(move.call, target=callee.reference, arguments=arguments)
    return bool(moves)


def _is_between_spaces(move: Instruction) -> bool:
    to, source, size, _ = move.operands
    return to.type != source.type and (size.integer is None or size.integer >= _LOOP_SIZE)


def _generic(pointer: Value, user: Instruction) -> Value:
    if pointer.type == PTR:
        return pointer
    name = Builder(user, "generic")(f"addrspacecast {pointer.bare} to ptr")
    return Value(PTR, name, pointer.attributes)


def load_before_storing(function: Function) -> bool:
    """A large value that is only stored is read at the store, a byte at a time and upwards."""
    if all(function.module.types.store_size(each) < _LOOP_SIZE for each in function.types("load")):
        return False
    definitions = function.definitions()
    stores = [each for each in function.find("store") if _is_unsafe_copy(each, definitions)]
    for store in stores:
        value = store.operands[0]
        store.set_operand(0, value.named(Builder(store, "loaded")(f"freeze {value}")))
    return bool(stores)


def _is_unsafe_copy(store: Instruction, definitions: Mapping[str, Instruction]) -> bool:
    load = definitions.get(store.operands[0].text)
    if not load or load.opcode != "load" or store.size < _LOOP_SIZE:
        return False
    # Unoptimised code copies whole local variables so, which cannot overlap in part.
    ends = [definitions.get(each.pointer.text) for each in (store, load)]
    return load.next is not store or not any(end and end.opcode == "alloca" for end in ends)
