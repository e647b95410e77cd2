"""Makes every atomic and volatile access a synchronisation point.

They are how threads hand data over: `box = 1; ready = 1; while (!taken); box = 2;`. LLVM orders
a relaxed or volatile access only against its own address, and would drop the first store. A
compiler barrier goes before each access that writes, and after each but an update whose result is
not used. The second is convergent: a copy of it in each arm of an earlier branch could run
before the other arm's lanes have written.
"""

from nvshim.analysis import synchronisation
from nvshim.analysis.effects import ATOMICS
from nvshim.analysis.spaces import Spaces
from nvshim.ir.model import Function
from nvshim.ir.types import AddressSpace

BARRIER = 'call void asm sideeffect "", "~{memory}"() nounwind'


def order_around_flags(function: Function) -> None:
    if not (accesses := synchronisation.ordered_accesses(function)):
        return
    spaces = function.get(Spaces)
    for access in accesses:
        if spaces.of(access.pointer) == AddressSpace.LOCAL:
            continue
        if access.opcode != "load":
            access.insert_before(BARRIER)
        if access.opcode not in ATOMICS or access.users:
            access.insert_after(f"{BARRIER} convergent")
