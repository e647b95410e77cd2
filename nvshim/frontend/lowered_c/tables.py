"""Takes the contents of large tables from nvcc's PTX, as one string of bytes each.

clang, and each run of LLVM after it, would otherwise read and print them number by number.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from nvshim.formats import ptx
from nvshim.frontend.lowered_c.reader import Item, Kind
from nvshim.ir.model import Module
from nvshim.ir.values import byte_array
from nvshim.support.errors import Unsupported

_LONG = 32_000  # characters of C: a shorter table costs little, and reads better as numbers
_EXTERN = re.compile(r"(?<![\w$])extern ")


def set_aside(kept: list[Item], reference: ptx.Module) -> tuple[list[Item], dict[str, bytes]]:
    """The items without such initialisers, and the bytes by name. One with addresses stays."""
    items, contents = [], {}
    for item in kept:
        is_long = item.kind is Kind.VARIABLE and len(item.text) > _LONG
        twin = reference.variables.get(item.name) if is_long else None
        if twin and twin.data and any(twin.data):
            contents[item.name] = twin.data
            # Not `= {0}`, whose elements clang would fold.
            item = replace(item, text=_EXTERN.sub("", item.text.partition(" = ")[0]) + ";")
        items.append(item)
    return items, contents


def fill(module: Module, contents: Mapping[str, bytes]) -> None:
    for name, data in contents.items():
        table = module.globals[name]
        if (size := module.types.layout(table.type).size) != len(data):
            raise Unsupported(f"{name[:80]} has {size} bytes in the lowered C, not {len(data)}")
        table.type, table.initializer, _ = byte_array(data)
