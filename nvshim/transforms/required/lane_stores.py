"""Keeps ptxas from reordering a thread's stores, where another lane's may overlap them.

    store %p[1]; store %p[0]    =>    store volatile %p[1]; store volatile %p[0]

With `p` at `a + t`, the second store of each lane must win over its neighbour's first. ptxas sees
one thread's stores apart, and orders them as their values get ready, which differs between builds.

Legal because a volatile store is the same store, in a fixed order.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from nvshim.analysis.lanes import OTHER_LANES
from nvshim.analysis.pointers import Pointers
from nvshim.analysis.spacing import spacing
from nvshim.analysis.synchronisation import is_point
from nvshim.ir.model import Block, Function, Instruction
from nvshim.ir.types import AddressSpace
from nvshim.transforms.transform import Context, transform

_COMMON = (AddressSpace.GLOBAL, AddressSpace.SHARED, AddressSpace.GENERIC)

_Run = dict[Instruction, int]  # stores from one base, with their offsets


@transform("order-lane-stores", required=True)
def order_lane_stores(function: Function, context: Context) -> None:
    blocks = {each.block: None for each in function.find("store")}
    runs = [run for block in blocks for run in _runs(block) if len(run) > 1]
    for store in [store for run in runs for store in _overlapped(run)]:
        context.fired(store, "the store keeps its place, as another lane's may overlap it")
        store.add_flag("volatile")


def _runs(block: Block) -> Iterator[_Run]:
    """Stores with no synchronisation between them, nor a load from their space."""
    pointers = block.function.get(Pointers)
    open_runs = defaultdict[int | None, dict[str, _Run]](dict)
    for each in block:
        if each.opcode == "load":
            yield from open_runs.pop(each.pointer.type.address_space, {}).values()
        elif each.opcode == "store":
            if not each.flags and (space := each.pointer.type.address_space) in _COMMON:
                base, offset = pointers.base_and_offset(each.pointer.text)
                open_runs[space].setdefault(base, {})[each] = offset
        elif each is block.last or (open_runs and is_point(each) and not each.assembly):
            yield from (run for runs in open_runs.values() for run in runs.values())
            open_runs.clear()


def _overlapped(run: _Run) -> list[Instruction]:
    """Those that share a byte with another one, in some lane of the warp."""
    first = next(iter(run))
    if not (distance := spacing(first.pointer, first.block)):
        return []
    # Bytes can meet only if they are a whole number of lanes apart.
    columns = defaultdict[int, list[tuple[int, Instruction]]](list)
    for store, offset in sorted(run.items(), key=lambda item: item[1]):
        for byte in range(offset, offset + store.size):
            columns[byte % distance].append((byte, store))
    found = {
        each
        for column in columns.values()
        for (low, one), (high, other) in pairwise(column)
        if one is not other and 0 < high - low <= OTHER_LANES * distance
        for each in (one, other)
    }
    return list(filter(found.__contains__, run))
