"""Loads that may read what another lane has just stored, with no synchronisation between.

Much old code relies on a warp's lanes running in step: `s[t] += s[t ^ 16]; s[t] += s[t ^ 8];`.
A compiler that sees one thread finds the first store dead. The same search runs on nvcc's PTX,
to find the functions in question, and on their IR.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from nvshim.support.graph import reverse_postorder

ANYWHERE = "*"


class LaneAccess(NamedTuple):
    is_store: bool
    array: str  # ANYWHERE if it is not known
    address: str  # accesses with the same one need no order: each lane reads its own value
    place: Hashable = None


# None stands for a synchronisation point.
Events = Sequence[LaneAccess | None]
# For each array, addresses that were stored to. Two tell all there is to know.
_Pending = dict[str, frozenset[str]]


def exposed_loads(
    events: Mapping[str, Events], successors: Mapping[str, Sequence[str]]
) -> Iterator[LaneAccess]:
    """The first such load after each run of stores. The entry block comes first in `successors`."""
    for label, earlier in pending_stores(events, successors).items():
        yield from _in_block(events[label], earlier, is_whole_loop=label in successors[label])


def pending_stores(
    events: Mapping[str, Events], successors: Mapping[str, Sequence[str]]
) -> dict[str, _Pending]:
    """For each block, the stores that reach its start with no synchronisation point between."""
    order = reverse_postorder(successors)
    entering: dict[str, _Pending] = {label: {} for label in order}
    changed = True
    while changed:
        changed = False
        for label in order:
            pending = dict(entering[label])
            for event in events[label]:
                if event is None:
                    pending.clear()
                elif event.is_store:
                    _add(pending, event.array, {event.address})
            for successor in successors[label]:
                for array, addresses in pending.items():
                    changed |= _add(entering[successor], array, addresses)
    return entering


def _add(pending: _Pending, array: str, addresses: frozenset[str] | set[str]) -> bool:
    known = pending.get(array, frozenset())
    if len(known) > 1 or addresses <= known:
        return False
    pending[array] = known | addresses
    return True


def _in_block(events: Events, earlier: _Pending, is_whole_loop: bool) -> Iterator[LaneAccess]:
    """Other lanes may have run an earlier block, so even its store to the same address counts."""
    pending = {array: known if is_whole_loop else known | {""} for array, known in earlier.items()}
    for event in events:
        if event and event.is_store:
            _add(pending, event.array, {event.address})
        elif event is None or _follows(event, pending):
            yield from filter(None, [event])
            pending = {}


def _follows(load: LaneAccess, pending: _Pending) -> bool:
    arrays = list(pending) if load.array == ANYWHERE else (load.array, ANYWHERE)
    return any(pending.get(array, frozenset()) - {load.address} for array in arrays)
