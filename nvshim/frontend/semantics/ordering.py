"""Makes every atomic and volatile access a synchronisation point.

They are how threads hand data over: `box = 1; ready = 1; while (!taken); box = 2;`. LLVM orders
a relaxed or volatile access only against its own address, and would drop the first store. A
compiler barrier goes before each access that writes, and after each whose value is used.
"""

from nvshim.analysis import synchronisation
from nvshim.analysis.pointers import PointerSpaces
from nvshim.ir.model import Function
from nvshim.ir.types import AddressSpace

_MARKS = (" volatile ", " atomic", " cmpxchg ")


def order_around_flags(function: Function) -> None:
    body = function.body or ""
    if not any(mark in body for mark in _MARKS):
        return
    spaces = PointerSpaces(function)
    for access in list(filter(synchronisation.is_ordered_access, function.instructions())):
        if spaces.of(synchronisation.pointer_of(access)) == AddressSpace.LOCAL:
            continue
        is_read = access.opcode == "load" or (access.result and function.users(access.result))
        places = (access.opcode != "load" and access, is_read and access.next)
        for place in places:
            if place:
                place.insert_before(synchronisation.COMPILER_BARRIER)
