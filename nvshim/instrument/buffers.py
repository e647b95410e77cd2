"""The device side of result buffers.

Each unit has one directory that lists its buffers, so the host needs to know a single symbol,
whatever passes did for each architecture. runtime/results.c reads it.
"""

import json
import re

from nvshim.instrument.host import directory_symbol, unit_tag
from nvshim.ir.model import Global, Module, Value, parse_type
from nvshim.ir.types import PTR, AddressSpace
from nvshim.ir.values import byte_array

MAX_SIZE = 2**30
_NAME = re.compile(r"[A-Za-z_]\w{0,63}", re.ASCII)
_ENTRY = "{ ptr, i64, ptr, i64 }"


def add(module: Module, module_id: str, name: str, size: int, description: object) -> Value:
    if not _NAME.fullmatch(name):
        raise ValueError(f"a buffer's name is an identifier of up to 64 characters, not {name!r}")
    if not 0 <= size <= MAX_SIZE:
        raise ValueError(f"a buffer holds 0 to {MAX_SIZE} bytes, not {size}")
    symbol = _prefix(module_id) + name
    label = byte_array(f"{name}\0{json.dumps(description, separators=(',', ':'))}\0".encode())
    # PTX has no empty variables.
    data = _variable(symbol, f"[{size} x i8]" if size else "i8", "zeroinitializer")
    data.alignment = 256
    text = _variable(f"{symbol}$label", label.type.text, label.text)
    for variable in (data, text):
        old = module.globals.setdefault(variable.name, variable)
        if (old.type, old.initializer) != (variable.type, variable.initializer):
            raise ValueError(f"the buffer {name} exists, with another size or description")
    module.keep([data.generic_address, text.generic_address])
    return Value(PTR, data.generic_address)


def add_directory(module: Module, module_id: str) -> bool:
    """List the unit's buffers for the host, if it has any."""
    entries = []
    for name, data in module.globals.items():
        if name.startswith(_prefix(module_id)) and (label := module.globals.get(f"{name}$label")):
            fields = (
                f"ptr {part.generic_address}, i64 {part.type.count * (part.type.kind == 'array')}"
                for part in (label, data)
            )
            entries.append(f"{_ENTRY} {{ {', '.join(fields)} }}")
    if entries:
        entries.append(f"{_ENTRY} zeroinitializer")
        type_, contents = f"[{len(entries)} x {_ENTRY}]", f"[{', '.join(entries)}]"
        directory = _variable(directory_symbol(module_id), type_, contents)
        module.globals[directory.name] = directory
        module.keep([directory.generic_address])
    return bool(entries)


def _prefix(module_id: str) -> str:
    return f"__nvshim_buffer_{unit_tag(module_id)}_"


def _variable(name: str, type_: str, initializer: str) -> Global:
    variable = Global(name, parse_type(type_), initializer, "external", AddressSpace.GLOBAL)
    variable.externally_initialized = True
    variable.alignment = 8
    return variable
