"""Inserts the code that finds the bounds of an address's object, as seldom as it can."""

from dataclasses import dataclass, field
from typing import NamedTuple

from nvshim import AddressSpace, Builder, Function, Instruction, Value
from nvshim.instrument.tools.provenance import Provenance, Root


class Bounds(NamedTuple):
    start: Value  # a generic address, as an i64
    bytes: Value  # an i64, which is negative once the memory is freed


@dataclass
class Finder:
    """It adds no block, so what it learnt of the function's control flow stays true."""

    function: Function
    provenance: Provenance
    table: Value
    heap: Value | None  # if the unit can have memory from malloc
    _found: dict[Root, list[tuple[str, Bounds]]] = field(default_factory=dict)
    _pending: list[tuple[Instruction, Value]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._arguments: dict[Value, int] = {}
        self._of_copies: dict[tuple[int, Value], tuple[Builder, Bounds]] = {}
        self._flow = self.function.control_flow()
        self._blocks = {block.label: block for block in self.function.blocks}
        definitions = self.provenance.definitions.values()
        self._incoming = {each: each.incoming for each in definitions if each.opcode == "phi"}
        pairs = [each.operands for each in definitions if each.opcode == "icmp"]
        pairs = [p for p in pairs if all(e.type.kind == "pointer" and e.is_local for e in p)]
        self._ends = {self.provenance.root(each).value.text for pair in pairs for each in pair}
        self._ends |= {e.text for e in self.function.parameters if self.provenance.leads_back(e)}
        self._frees = any(each.callee == "free" for each in self.function.instructions())

    def of(self, root: Root, place: Instruction, space: AddressSpace) -> Bounds:
        """Ready at this place. Ask in the order of the blocks, and within each from the top."""
        label = place.block.label
        if root.space is not None:
            return _static(root, place.before())
        if self._frees and not root.choice:  # so that its bounds may change
            return self._looked_up(root, place.before(), space)
        for other, bounds in self._found.get(root, ()):
            if self._flow.dominates(other, label):
                return bounds
        if root.choice:
            label, bounds = root.choice.block.label, self._chosen(root.choice)
        else:
            place = self._outside_loops(root, place)
            label, bounds = place.block.label, self._looked_up(root, place.before(), space)
        self._found.setdefault(root, []).append((label, bounds))
        return bounds

    def at(self, root: Root, copy: Value, build: Builder, space: AddressSpace) -> Bounds:
        """From a copy of the root's value, where the builder is."""
        if root.space is not None:
            return _static(root, build)
        if (key := (id(build), copy)) not in self._of_copies:
            self._of_copies[key] = build, self._looked_up(root, build, space, copy)
        return self._of_copies[key][1]

    def _outside_loops(self, root: Root, place: Instruction) -> Instruction:
        made = self.provenance.definitions.get(root.value.text)
        own = self._flow.loops[made.block.label] if made else ()
        for header in self._flow.loops[place.block.label]:
            if header not in own and len(entries := self._flow.entries(header)) == 1:
                return self._blocks[entries[0]].terminator
        return place

    def _looked_up(
        self, root: Root, build: Builder, space: AddressSpace, copy: Value | None = None
    ) -> Bounds:
        size, pointer = build.scratch("i64"), generic(build, copy or root.value, space)
        memory = self.table, self.heap or self.table, self.heap is not None
        is_argument = self.provenance.is_argument(root)
        if space == AddressSpace.SHARED:
            start = build.call("__nvshim_memcheck_shared_bounds", pointer, size)
        elif space == AddressSpace.GLOBAL or is_argument:
            number = is_argument and self._arguments.setdefault(
                root.value, len(self._arguments) + 1
            )
            facts = int(number), self._may_be_end(root.value)
            start = build.call("__nvshim_memcheck_bounds", *memory, pointer, *facts, size)
        else:
            start = build.call("__nvshim_memcheck_any_bounds", *memory, pointer, size)
        return Bounds(start, build.load("i64", size))

    def _may_be_end(self, pointer: Value) -> bool:
        """A parameter is taken for the start of an array, unless it is used as an end."""
        return pointer.text in self.provenance.definitions or pointer.text in self._ends

    def _chosen(self, choice: Instruction) -> Bounds:
        if choice.opcode == "select":
            condition, *sides = choice.operands
            first, second = (self._at(each, choice) for each in sides)
            build = choice.before()
            return Bounds(
                *(build.select(condition, *pair) for pair in zip(first, second, strict=True))
            )
        slot, build = self.function.add_local("[2 x i64]"), choice.before()
        self._pending.append((choice, slot))
        return Bounds(build.load("i64", slot), build.load("i64", build.offset(slot, 8)))

    def _at(self, pointer: Value, place: Instruction) -> Bounds:
        """For an operand of a choice, wherever that lies."""
        root, space = self.provenance.root(pointer), AddressSpace(pointer.type.address_space)
        if root.choice:
            return self.of(root, place, space)
        if root.space is not None:
            return _static(root, place.before())
        return self._looked_up(root, self._outside_loops(root, place).before(), space)

    def finish(self) -> None:
        """Gives each phi's bounds their values, on the ways into its block."""
        for phi, slot in self._pending:  # which grows meanwhile
            for value, block in dict.fromkeys(self._incoming[phi]):
                if block.label in self._flow.loops:
                    bounds, build = self._at(value, block.terminator), block.terminator.before()
                    build.store(bounds.start, slot)
                    build.store(bounds.bytes, build.offset(slot, 8))


def generic(build: Builder, address: Value, space: AddressSpace) -> Value:
    """An integer is an address in that space."""
    if address.type.kind == "integer":
        is_generic = space in (AddressSpace.GENERIC, AddressSpace.GLOBAL)
        address = build.convert(address, "ptr" if is_generic else f"ptr addrspace({space:d})")
    return build.convert(address, "ptr")


def _static(root: Root, build: Builder) -> Bounds:
    size = root.size if root.size is not None else build.call("__nvshim_memcheck_dynamic_bytes")
    return Bounds(build.convert(root.value, "i64"), build.convert(size, "i64"))
