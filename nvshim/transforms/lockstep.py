"""Keeps a load after the stores that other lanes of its warp have just made.

    store %s[t]; load %s[t ^ 8]    =>    store %s[t]; MARK; load %s[t ^ 8]

A mark is empty assembly that may read and write memory, so it only takes freedom away from LLVM.
The front end places marks before inlining, and so many that are not needed. They are placed
again once calls are inlined and pointers known.
"""

from collections.abc import Iterable

from nvshim.analysis import synchronisation
from nvshim.analysis.lockstep import ANYWHERE, Access, exposed_loads, pending_stores
from nvshim.analysis.pointers import PointerSpaces, across_calls
from nvshim.ir.flow import ControlFlow
from nvshim.ir.model import Function, Instruction, Module, Value
from nvshim.ir.types import AddressSpace
from nvshim.transforms.addresses import base_and_offset, origins

# The first is told that it touches some shared memory, which leaves global loads free to move.
_MARKS = {
    AddressSpace.SHARED: 'asm sideeffect "", "l,~{lockstep}"'
    "(ptr addrspace(3) inttoptr (i64 1 to ptr addrspace(3)))",
    AddressSpace.GLOBAL: 'asm sideeffect "", "~{lockstep},~{memory}"()',
}
_ATTRIBUTES = {AddressSpace.SHARED: " memory(argmem: readwrite)", AddressSpace.GLOBAL: ""}
_COPIES = ("llvm.memcpy.", "llvm.memmove.", "llvm.memset.")
_DEPTH = 6
_UNKNOWN_STORE = Access(True, ANYWHERE, "")


def is_shared_mark(instruction: Instruction) -> bool:
    return _MARKS[AddressSpace.SHARED] in instruction.text


def mark(module: Module, names: Iterable[str], space: AddressSpace) -> None:
    """In these functions and all that they call."""
    for function, spaces in across_calls(module, names):
        _Marker(function, spaces, space).run(is_final=False)


def mark_again(function: Function) -> bool:
    """Returns whether the function had marks. Every value must have a name."""
    body = function.body or ""
    marked = [space for space, text in _MARKS.items() if text in body]
    for each in list(function.instructions()) if marked else ():
        if any(_MARKS[space] in each.text for space in marked):
            each.erase()
    for space in marked:
        _Marker(function, PointerSpaces(function), space).run(is_final=True)
    return bool(marked)


class _Marker:
    def __init__(self, function: Function, spaces: PointerSpaces, space: AddressSpace) -> None:
        self._function, self._spaces, self._space = function, spaces, space
        self._definitions = function.definitions()

    def run(self, is_final: bool) -> None:
        blocks = self._function.blocks
        events = {block.label: self._events(block.instructions) for block in blocks}
        if not self._function.is_kernel:
            events[blocks[0].label].insert(0, _UNKNOWN_STORE)  # the caller's
        if self._space == AddressSpace.GLOBAL:
            events = self._without_own_elements(events)
        successors = {block.label: block.successors for block in blocks}
        loads = [each.place for each in exposed_loads(events, successors)]
        for load in loads:
            assert isinstance(load, Instruction)
            self._mark(load, is_convergent=not is_final)
        # Lanes meet again where branches join, unless LLVM gives each arm a copy of what follows.
        flow, pending = ControlFlow(successors), pending_stores(events, successors)
        for block in blocks if loads else ():
            sources = flow.predecessors.get(block.label, ())
            is_join = sum(not flow.dominates(block.label, each) for each in sources) > 1
            if is_join and pending[block.label]:
                self._mark(block.instructions[len(block.phis)], is_convergent=True)

    def _mark(self, place: Instruction, is_convergent: bool) -> None:
        attributes = f"nounwind{' convergent' * is_convergent}{_ATTRIBUTES[self._space]}"
        place.insert_before(f"call void {_MARKS[self._space]} {attributes}")

    def _events(self, instructions: list[Instruction]) -> list[Access | None]:
        events: list[Access | None] = []
        for each in instructions:
            if each.opcode in ("load", "store"):
                pointer = synchronisation.pointer_of(each)
                events += self._access(each.opcode == "store", pointer, each)
            elif each.opcode != "call":
                continue
            elif (each.callee or "").startswith(_COPIES):
                to, source = each.operands[:2]
                events += self._access(False, source, each) + self._access(True, to, each)
            elif synchronisation.is_point(each):
                events.append(None)
            elif self._may_store(each):
                events.append(_UNKNOWN_STORE)
        return events

    def _may_store(self, call: Instruction) -> bool:
        callee = self._function.module.functions.get(call.callee or "")
        is_defined = callee is not None and not callee.is_declaration
        return is_defined and callee is not None and callee.attributes.get("memory") != "none"

    def _access(self, is_store: bool, pointer: Value, place: Instruction) -> list[Access]:
        if pointer.type.kind != "pointer" or self._spaces.of(pointer) not in (0, self._space):
            return []
        if self._space == AddressSpace.SHARED:
            # Computed in this block, the address of the round before was another.
            step = self._definitions.get(pointer.text)
            rounds = step is not None and step.block.label in step.block.successors
            return [Access(is_store, ANYWHERE, pointer.text + "'" * (rounds and is_store), place)]
        # As for nvcc, addresses a constant apart need no order.
        base, _ = base_and_offset(pointer.text, self._definitions)
        return [Access(is_store, self._array(base), base, place)]

    def _array(self, pointer: str) -> str:
        array, *others = origins(pointer, self._definitions) or {ANYWHERE}
        is_parameter = self._function.is_kernel and array not in self._definitions
        return array if is_parameter and not others else ANYWHERE

    def _is_permuted(self, name: str, depth: int = 0) -> bool:
        """Whether its index has an `xor`, as that of a partner lane's element has."""
        step = self._definitions.get(name)
        if step is None or step.opcode in ("load", "call", "phi") or depth > _DEPTH:
            return False
        return step.opcode == "xor" or any(
            self._is_permuted(each.text, depth + 1) for each in step.operands
        )

    def _without_own_elements(
        self,
        events: dict[str, list[Access | None]],
    ) -> dict[str, list[Access | None]]:
        """A thread that updates an element in place owns it, as in `a[i] = f(a[i])`."""
        stored = {each.address for block in events.values() for each in block if each and each[0]}
        stored = {address for address in stored if not self._is_permuted(address)}
        return {
            label: [each for each in block if not each or each[0] or each.address not in stored]
            for label, block in events.items()
        }
