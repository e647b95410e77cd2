"""Which elements of global memory a thread owns, so that no lane in step stores to them."""

from collections import defaultdict
from collections.abc import Iterator

from nvshim.analysis.effects import ARITHMETIC, REGISTER
from nvshim.analysis.flow import Flow
from nvshim.analysis.lockstep import LaneAccess
from nvshim.analysis.numbering import Numbering
from nvshim.analysis.pointers import Pointers
from nvshim.ir.model import Function, Instruction, Value
from nvshim.ir.types import PTR

_DEPTH = 6  # operations that are followed back from an address
_RELOAD = "nvshim.reload"  # metadata

_Events = dict[str, list[LaneAccess | None]]  # by block


class Ownership:
    def __init__(self, function: Function) -> None:
        self._function, self._definitions = function, function.definitions()
        self._flow, self._pointers = function.get(Flow), function.get(Pointers)
        self._numbering = function.get(Numbering)

    def _is_permuted(self, name: str, depth: int = 0) -> bool:
        """Whether its index has an `xor`, as that of a partner lane's element has."""
        step = self._definitions.get(name)
        if step is None or step.opcode in ("load", "call", "phi") or depth > _DEPTH:
            return False
        return step.opcode == "xor" or any(
            self._is_permuted(each.text, depth + 1) for each in step.operands
        )

    def without_own_elements(self, events: _Events, is_final: bool) -> _Events:
        """A thread that updates an element in place owns it, as in `a[i] = f(a[i])`.

        It does not in an array where lanes store to their partners' elements.
        """
        stored = {each.address for block in events.values() for each in block if each and each[0]}
        origins = self._pointers.origins
        common = {origins(address) for address in stored if self._is_permuted(address)}
        stored = {address for address in stored if origins(address) not in common}
        again = {
            *self._reloads(events),
            *self._reloads_in_loops(events),
            *self._function.with_metadata(_RELOAD),
        }
        for load in again:  # the optimiser may give the two addresses other forms
            load.attach(_RELOAD, None if is_final else load.module.metadata.add("!{}"))
        return {
            label: [
                e for e in block if not e or e[0] or e.address not in stored or e.place in again
            ]
            for label, block in events.items()
        }

    def _reloads(self, events: _Events) -> Iterator[Instruction]:
        """The loads where an array is used at one place, at another, and at the first again.

        LLVM may prove the two apart where nvcc cannot. It then keeps an old value across the store
        between, or drops the first of two stores around the load.
        """
        last_use, last_store = dict[int, int](), dict[frozenset[str], int]()
        last_load, stored_at = dict[frozenset[str], int](), dict[int, int]()
        accesses = [e for label in self._flow.order for e in events[label] if e and e.address]
        places = [self._numbering.of(Value(PTR, each.address)) for each in accesses]
        for at, (access, place) in enumerate(zip(accesses, places, strict=True)):
            array = self._pointers.origins(access.address)
            if access.is_store:
                load = last_load.get(array, -1)
                is_exposed = load > stored_at.get(place, at) and places[load] != place
                last_store[array] = stored_at[place] = at
            else:
                is_exposed = last_store.get(array, -1) > last_use.get(place, at)
                load = at
                if stored_at.get(place, -1) < last_store.get(array, 0):  # else it is forwarded
                    last_load[array] = at
            last_use[place] = at
            if is_exposed and isinstance(found := accesses[load].place, Instruction):
                yield found

    def _reloads_in_loops(self, events: _Events) -> Iterator[Instruction]:
        """Those that read the same place in each round, while the loop also stores elsewhere."""
        stored = defaultdict[tuple[str, frozenset[str]], set[int]](set)
        loads = []
        for label, headers in self._flow.loops.items():
            for each in (e for e in events[label] if e and e.address and headers):
                key = headers[-1], self._pointers.origins(each.address)
                place = self._numbering.of(Value(PTR, each.address))
                if each.is_store:
                    stored[key].add(place)
                else:
                    loads.append((each, key, place))
        for each, key, place in loads:
            is_parted = place in stored[key] and len(stored[key]) > 1
            if is_parted and self._is_invariant(each.address, key[0]):
                assert isinstance(each.place, Instruction)
                yield each.place

    def _is_invariant(self, name: str, header: str, depth: int = 0) -> bool:
        step = self._definitions.get(name)
        if step is None or header not in self._flow.loops.get(step.block.label, ()):
            return True
        is_pure = step.opcode in ARITHMETIC or step.calls(REGISTER)
        return (
            is_pure
            and depth < _DEPTH
            and all(self._is_invariant(each.text, header, depth + 1) for each in step.operands)
        )
