"""Variables in the global, constant and shared spaces, with their initial values."""

import math
from itertools import count

from nvshim.formats.ptx import Function, Variable
from nvshim.formats.ptx.operands import Integer, Name, Real
from nvshim.formats.ptx.variables import TYPE_BITS, Initial, Pointer
from nvshim.frontend.lifter.names import Names
from nvshim.frontend.lifter.operands import Symbol
from nvshim.frontend.lifter.values import (
    ADDRESS_SPACES,
    Malformed,
    Value,
    global_name,
    integer,
    with_width,
)
from nvshim.ir.syntax import quote
from nvshim.support.errors import Unsupported

MAX_INITIALISED_BYTES = 2**30
LINKAGES = {"": "internal ", "visible": "", "extern": "", "weak": "weak ", "common": "common "}


def definition(name: str, variable: Variable, names: Names) -> str:
    space = f"addrspace({ADDRESS_SPACES[variable.space]})"
    if variable.size >= 2**48:
        raise Malformed(f"{variable.name} is larger than any memory")
    ir_type, linkage = f"[{variable.size} x i8]", LINKAGES[variable.linkage]
    if variable.linkage == "extern":
        text = f"external {space} global {ir_type}"
    elif variable.space == "shared":
        text = f"{linkage.replace('common', 'weak')}{space} global {ir_type} undef"
    else:
        text = f"{linkage}{space} externally_initialized global {_contents(variable, names)}"
    return f"{global_name(name)} = {text}, align {variable.align}"


def referenced(variable: Variable) -> set[str]:
    """The symbols whose addresses the initialiser holds."""
    leaves = () if _is_plain(variable) else _leaves(variable)
    return {leaf.symbol for _, leaf in leaves if isinstance(leaf, Pointer)}


def _is_plain(variable: Variable) -> bool:
    return variable.size <= MAX_INITIALISED_BYTES and variable.data is not None


def _leaves(variable: Variable) -> list[tuple[int, Initial]]:
    """Each initial value with its offset in bytes."""
    if variable.initializer is None:
        return []
    shape = variable.shape + ((variable.lanes,) if variable.lanes > 1 else ())
    level: list[tuple[int, Initial]] = [(0, variable.initializer)]
    for depth, length in enumerate(shape):
        stride = variable.element_size // variable.lanes * math.prod(shape[depth + 1 :])
        rows, level = level, []
        for offset, row in rows:
            if not isinstance(row, tuple):
                raise Unsupported(f"the initialiser of {variable.name} leaves out braces")
            if len(row) > length:
                raise Malformed(f"the initialiser of {variable.name} has too many values")
            if depth and len(row) < length:  # The manual pads it, but ptxas closes the gap.
                raise Unsupported(f"the initialiser of {variable.name} has a short row")
            level += zip(count(offset, stride), row, strict=False)
    return level


def _contents(variable: Variable, names: Names) -> Value:
    if _is_plain(variable):
        return _array(variable.data or b"")
    if variable.initializer is None:
        return Value(f"[{variable.size} x i8]", "zeroinitializer")
    if variable.size > MAX_INITIALISED_BYTES:
        raise Unsupported(f"the initialised variable {variable.name} is larger than 1 GiB")
    data, size = bytearray(variable.size), variable.element_size // variable.lanes
    pointers: dict[int, list[Pointer]] = {}
    for offset, leaf in _leaves(variable):
        if not isinstance(leaf, Pointer):
            data[offset : offset + size] = _bytes(leaf, variable, size)
        elif size == (8 if leaf.byte is None else 1):
            pointers.setdefault(offset - (leaf.byte or 0), []).append(leaf)
        else:
            raise Unsupported(f"{variable.name} holds an address in {size} bytes")
    fields, end = [], 0
    for offset, parts in sorted(pointers.items()):
        fields += [_array(data[end:offset])] if offset > end else []
        fields.append(_address(variable, parts, names))
        end = offset + 8
    if not fields:
        return _array(data)
    fields += [_array(data[end:])] if end < len(data) else []
    types = ", ".join(field.type for field in fields)
    return Value(f"<{{{types}}}>", f"<{{{', '.join(map(str, fields))}}}>")


def _array(data: bytes | bytearray) -> Value:
    return Value(f"[{len(data)} x i8]", f"c{quote(bytes(data))}")


def _bytes(constant: Initial, variable: Variable, size: int) -> bytes:
    is_float = variable.type in ("f32", "f64")
    if isinstance(constant, Integer) and not (is_float and constant.value):
        return (constant.value & (1 << 8 * size) - 1).to_bytes(size, "little")
    if isinstance(constant, Real) and (variable.type == "f32" or constant.width == 8 * size):
        return with_width(constant, TYPE_BITS[variable.type]).bits.to_bytes(size, "little")
    raise Unsupported(f"the initialiser of {variable.name} is not of its type")


def _address(variable: Variable, parts: list[Pointer], names: Names) -> Value:
    """A whole address, which a packed structure writes as its eight bytes."""
    first = parts[0]
    whole = [Pointer(first.symbol, first.offset, first.generic, byte) for byte in range(8)]
    if parts != whole and (len(parts) > 1 or first.byte is not None):
        raise Unsupported(f"{variable.name} holds a part of an address")
    match names.resolve(Name(first.symbol)):
        case Function(name):
            pointer = Value("ptr", global_name(name))
        case Symbol(storage) if storage.pointer.text.startswith("@"):
            pointer = storage.pointer
        case _:
            raise Malformed(f"{first.symbol} has no address that is known in advance")
    if first.generic and pointer.type != "ptr":
        pointer = Value("ptr", f"addrspacecast ({pointer} to ptr)")
    if first.offset:
        return Value(pointer.type, f"getelementptr (i8, {pointer}, {integer(64, first.offset)})")
    return pointer
