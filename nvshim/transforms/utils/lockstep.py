"""Keeps a load after the stores that other lanes of its warp have just made.

    store %s[t]; load %s[t ^ 8]    =>    store %s[t]; MARK; load %s[t ^ 8]

A mark is empty assembly that may read and write memory, so it only takes freedom away from LLVM.
"""

from nvshim.analysis import synchronisation
from nvshim.analysis.effects import COPIES, SHARED_MARK
from nvshim.analysis.flow import Flow
from nvshim.analysis.lanes import OTHER_LANES, Lanes
from nvshim.analysis.lockstep import ANYWHERE, LaneAccess, exposed_loads, pending_stores
from nvshim.analysis.pointers import Pointers
from nvshim.analysis.spaces import Spaces
from nvshim.ir.model import Function, Instruction, Value
from nvshim.ir.types import AddressSpace
from nvshim.transforms.utils.ownership import Ownership

CONSTRAINTS = {AddressSpace.SHARED: SHARED_MARK, AddressSpace.GLOBAL: "~{lockstep},~{memory}"}
# The first is told that it touches some shared memory, which leaves global loads free to move.
_ENDINGS = {
    AddressSpace.SHARED: "(ptr addrspace(3) inttoptr (i64 1 to ptr addrspace(3))) "
    "memory(argmem: readwrite)",
    AddressSpace.GLOBAL: "()",
}
_UNKNOWN_STORE = LaneAccess(True, ANYWHERE, "")


class Marker:
    def __init__(self, function: Function, spaces: Spaces, space: AddressSpace) -> None:
        self._function, self._spaces, self._space = function, spaces, space
        self._definitions = function.definitions()
        self._flow, self._pointers = function.get(Flow), function.get(Pointers)
        self._lanes = function.get(Lanes)

    def run(self, is_final: bool) -> None:
        blocks = self._function.blocks
        events = {block.label: self._events(block.instructions) for block in blocks}
        if not self._function.is_kernel:
            events[blocks[0].label].insert(0, _UNKNOWN_STORE)  # the caller's
        if self._space == AddressSpace.GLOBAL:
            events = Ownership(self._function).without_own_elements(events, is_final)
        successors = self._flow.successors
        loads = [each.place for each in exposed_loads(events, successors)]
        for load in loads:
            assert isinstance(load, Instruction)
            self._mark(load, is_convergent=not is_final)
        # Lanes meet again where branches join, unless LLVM gives each arm a copy of what follows.
        pending = pending_stores(events, successors)
        for block in blocks if loads else ():
            if pending.get(block.label) and len(self._flow.entries(block.label)) > 1:
                self._mark(block.instructions[len(block.phis)], is_convergent=True)

    def _mark(self, place: Instruction, is_convergent: bool) -> None:
        mark = f'asm sideeffect "", "{CONSTRAINTS[self._space]}"{_ENDINGS[self._space]}'
        place.insert_before(f"call void {mark} nounwind{' convergent' * is_convergent}")

    def _events(self, instructions: list[Instruction]) -> list[LaneAccess | None]:
        events: list[LaneAccess | None] = []
        for each in instructions:
            if each.opcode in ("load", "store"):
                events += self._access(each.opcode == "store", each.pointer, each)
            elif each.opcode != "call":
                continue
            elif each.calls(COPIES):
                to, source = each.operands[:2]
                events += self._access(False, source, each) + self._access(True, to, each)
            elif synchronisation.is_point(each):
                events.append(None)
            elif self._may_store(each):
                events.append(_UNKNOWN_STORE)
        return events

    def _may_store(self, call: Instruction) -> bool:
        callee = call.called
        return bool(
            callee and not callee.is_declaration and callee.attributes.get("memory") != "none"
        )

    def _access(self, is_store: bool, pointer: Value, place: Instruction) -> list[LaneAccess]:
        if pointer.type.kind != "pointer" or self._spaces.of(pointer) not in (0, self._space):
            return []
        if self._space == AddressSpace.SHARED:
            # Computed in this block, the address of the round before was another.
            step = self._definitions.get(pointer.text)
            rounds = step is not None and step.block.label in step.block.successors
            address = pointer.text + "'" * (rounds and is_store)
            return [LaneAccess(is_store, self._shared_variable(pointer.text), address, place)]
        # As for nvcc, addresses a constant apart need no order, but nvcc may not see that
        # `a[t]` and `a[t + 1u]` are.
        base, offset = self._pointers.base_and_offset(pointer.text)
        apart = offset and self._lanes.step(base, place.block)
        is_neighbours = apart and not offset % apart and abs(offset // apart) <= OTHER_LANES
        address = pointer.text if is_neighbours else base
        return [LaneAccess(is_store, self._array(base), address, place)]

    def _shared_variable(self, pointer: str) -> str:
        """Two that the unit defines are apart under nvcc too. `extern` ones may be the same."""
        origin, *others = self._pointers.origins(pointer) or {"%"}
        variable = not (others or origin[0] == "%") and self._function.module.variable(origin)
        return variable.reference if variable and variable.initializer else ANYWHERE

    def _array(self, pointer: str) -> str:
        array, *others = self._pointers.origins(pointer) or {ANYWHERE}
        is_parameter = self._function.is_kernel and array not in self._definitions
        return array if is_parameter and not others else ANYWHERE
