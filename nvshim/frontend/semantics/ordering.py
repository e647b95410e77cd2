"""Makes every atomic and volatile access a synchronisation point.

They are how threads hand data over: `box = 1; ready = 1; while (!taken); box = 2;`. LLVM orders
a relaxed or volatile access only against its own address, and would drop the first store. A
compiler barrier goes before each access that writes, and after each but an update whose result is
not used. The second is convergent: a copy of it in each arm of an earlier branch could run
before the other arm's lanes have written.
"""

from nvshim.analysis import synchronisation
from nvshim.analysis.spaces import Spaces
from nvshim.ir.model import Function
from nvshim.ir.types import AddressSpace

BARRIER = 'call void asm sideeffect "", "~{memory}"() nounwind'
_MARKS = (" volatile ", " atomic", " cmpxchg ")


def order_around_flags(function: Function) -> None:
    body = function.body or ""
    if not any(mark in body for mark in _MARKS):
        return
    spaces = Spaces(function)
    for access in list(filter(synchronisation.is_ordered_access, function.instructions())):
        if spaces.of(access.pointer) == AddressSpace.LOCAL:
            continue
        if access.opcode != "load":
            access.insert_before(BARRIER)
        is_update = access.opcode in ("atomicrmw", "cmpxchg")
        if access.next and (not is_update or function.users(access.value.text)):
            access.next.insert_before(f"{BARRIER} convergent")
