"""The device side of result buffers, input buffers and streams.

Each unit has one directory that lists its buffers, so the host needs to know a single symbol,
whatever passes did for each architecture. Code reads a buffer's address from a slot, so that
runtime/buffers.c can move it.
"""

import json
import re
from collections.abc import Iterator
from enum import IntEnum

from nvshim.instrument.host import directory_symbol, unit_tag
from nvshim.ir.model import Global, Instruction, Module, Value, parse_type
from nvshim.ir.types import GLOBAL, PTR, AddressSpace
from nvshim.ir.values import byte_array

MAX_SIZE = 2**30
_NAME = re.compile(r"[A-Za-z_]\w{0,63}", re.ASCII)
_ENTRY = "{ ptr, i64, ptr, i64, i64 }"
_ROOMY_BANK = 60 * 1024  # bytes of constant memory, of 64 KB


class Kind(IntEnum):
    RESULT = 0
    INPUT = 1
    STREAM = 2


def add(
    module: Module, unit: str, kind: Kind, name: str, contents: int | bytes, description: object
) -> Value:
    """`contents` may be a number of zeros."""
    size = contents if isinstance(contents, int) else len(contents)
    if not _NAME.fullmatch(name):
        raise ValueError(f"a buffer's name is an identifier of up to 64 characters, not {name!r}")
    if not 0 <= size <= MAX_SIZE:
        raise ValueError(f"a buffer holds 0 to {MAX_SIZE} bytes, not {size}")
    symbol = _prefix(unit) + name
    label = byte_array(f"{name}\0{json.dumps(description, separators=(',', ':'))}\0".encode())
    initializer = byte_array(contents).text if isinstance(contents, bytes) else "zeroinitializer"
    # PTX has no empty variables.
    data = _variable(symbol, f"[{size} x i8]" if size else "i8", initializer)
    data.alignment = 256
    text = _variable(f"{symbol}${kind.name}", label.type.text, label.text)
    for variable in (data, text):
        old = module.globals.setdefault(variable.name, variable)
        if (old.type, old.initializer) != (variable.type, variable.initializer):
            raise ValueError(f"the buffer {name} exists, with another size or description")
    module.keep([data.generic_address, text.generic_address])
    return Value(PTR, data.generic_address)


def _listed(module: Module, unit: str) -> Iterator[tuple[Kind, Global, Global]]:
    for name, data in list(module.globals.items()):
        for kind in Kind if name.startswith(_prefix(unit)) else ():
            if label := module.globals.get(f"{name}${kind.name}"):
                yield kind, label, data


def add_directory(module: Module, unit: str) -> set[Kind]:
    """List the unit's buffers for the host, and return their kinds."""
    entries, listed = [], list(_listed(module, unit))
    for kind, *parts in listed:
        fields = (
            f"ptr {part.generic_address}, i64 {part.type.count * (part.type.kind == 'array')}"
            for part in parts
        )
        entries.append(f"{_ENTRY} {{ {', '.join(fields)}, i64 {kind} }}")
    if entries:
        entries.append(f"{_ENTRY} zeroinitializer")
        type_, contents = f"[{len(entries)} x {_ENTRY}]", f"[{', '.join(entries)}]"
        directory = _variable(directory_symbol(unit), type_, contents)
        module.globals[directory.name] = directory
        module.keep([directory.generic_address])
    return {kind for kind, _, _ in listed}


def read_from_slots(module: Module, unit: str, is_relocatable: bool) -> Iterator[Instruction]:
    """Yields what it inserts. A buffer that a constant expression names stays where it is."""
    for _, _, data in _listed(module, unit):
        functions = [each for each in module.definitions if data.reference in each.references()]
        users = [user for each in functions for user in each.users(data.reference)]
        uses = [
            (user, at)
            for user in users
            for at, operand in enumerate(user.operands)
            if operand.text == data.generic_address
        ]
        if not uses or len(uses) != sum(user.references.count(data.reference) for user in users):
            continue
        space = _space_for_slots(module, is_relocatable)
        slot = _variable(f"{data.name}$slot", GLOBAL.text, data.reference, space)
        slot = module.globals.setdefault(slot.name, slot)
        module.keep([slot.generic_address])
        names, unchanging = {}, module.metadata.add("!{}")
        for function in functions:
            own, names[function] = function.fresh_name("buffer"), function.fresh_name("buffer")
            start = function.blocks[0].instructions[0]
            yield start.insert_before(
                f"{own} = load {GLOBAL}, {slot.value}, !invariant.load {unchanging}"
            )
            yield start.insert_before(f"{names[function]} = addrspacecast {GLOBAL} {own} to ptr")
        for user, at in uses:
            user.set_operand(at, user.operands[at].named(names[user.function]))


def _space_for_slots(module: Module, is_relocatable: bool) -> AddressSpace:
    """Constant memory is quicker to read, but other units may need all of it."""
    constants = (v for v in module.globals.values() if v.address_space == AddressSpace.CONSTANT)
    is_roomy = sum(module.types.layout(each.type).size for each in constants) < _ROOMY_BANK
    return AddressSpace.CONSTANT if is_roomy and not is_relocatable else AddressSpace.GLOBAL


def _prefix(unit: str) -> str:
    return f"__nvshim_buffer_{unit_tag(unit)}_"


def _variable(
    name: str, type_: str, initializer: str, space: AddressSpace = AddressSpace.GLOBAL
) -> Global:
    variable = Global(name, parse_type(type_), initializer, "external", space)
    variable.externally_initialized = True
    variable.alignment = 8
    return variable
