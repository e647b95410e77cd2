"""Keeps ptxas from reordering a thread's accesses, where another lane's may overlap them.

    store %p[1]; store %p[0]    =>    store volatile %p[1]; store volatile %p[0]

With `p` at `a + t`, the second store of each lane must win over its neighbour's first. ptxas sees
one thread's stores apart, and orders them as their values get ready, which differs between builds.

It would likewise start a load of `p[1]` before the store to `p[0]`.

Legal because a volatile access is the same access, in a fixed order.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from nvshim.analysis.effects import has_constraints, is_plain_global
from nvshim.analysis.lanes import OTHER_LANES, Lanes
from nvshim.analysis.pointers import Pointers
from nvshim.analysis.spacing import spacing
from nvshim.analysis.synchronisation import is_point
from nvshim.ir.model import Block, Function, Instruction
from nvshim.ir.types import AddressSpace
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.lockstep import CONSTRAINTS

_COMMON = (AddressSpace.GLOBAL, AddressSpace.SHARED, AddressSpace.GENERIC)

_Run = dict[Instruction, int]  # stores from one base, with their offsets


@transform("order-lane-stores", required=True)
def order_lane_stores(function: Function, context: Context) -> None:
    blocks = {each.block: None for each in function.find("store")}
    runs = [run for block in blocks for run in _runs(block) if len(run) > 1]
    stores = [store for run in runs for store in _overlapped(run)]
    for each in dict.fromkeys([*stores, *_read_by_neighbours(function)]):
        context.fired(each, f"the {each.opcode} keeps its place, as another lane's may overlap it")
        each.add_flag("volatile")


def _read_by_neighbours(function: Function) -> Iterator[Instruction]:
    """Each store and later load that a mark parts, and that are a few lanes apart.

    ptxas does not see the mark, and nvcc's addresses may not show it how far apart the two are.
    """
    mark = CONSTRAINTS[AddressSpace.GLOBAL]
    for block in {each.block: None for each in function.assembly() if has_constraints(each, mark)}:
        pointers, lanes = function.get(Pointers), function.get(Lanes)
        stored, parted = dict[tuple[str, int], Instruction](), dict[tuple[str, int], Instruction]()
        for each in block:
            if has_constraints(each, mark):
                parted |= stored
                stored.clear()
            elif is_plain_global(each):
                base, offset = pointers.base_and_offset(each.pointer.text)
                if each.opcode == "store":
                    stored[base, offset] = each
                elif parted and (step := lanes.step(base, block)):
                    others = (lane for lane in range(-OTHER_LANES, OTHER_LANES + 1) if lane)
                    for store in filter(
                        None, (parted.get((base, offset + step * n)) for n in others)
                    ):
                        yield from (store, each)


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
