"""A branch on alignment: runs of accesses are vectors in one arm, and unchanged in the other."""

from dataclasses import dataclass

from nvshim.ir.builder import Builder
from nvshim.ir.debug import mark_synthetic
from nvshim.ir.model import Block, Instruction, Type, Value
from nvshim.ir.types import GLOBAL, I1
from nvshim.transforms.utils import opaque


@dataclass(frozen=True)
class Access:
    instruction: Instruction
    base: str
    offset: int
    type: Type

    @property
    def size(self) -> int:
        return self.type.bits // 8


@dataclass(frozen=True)
class Run:
    """Neighbouring accesses of one size, in order of address, that fill whole vectors."""

    accesses: tuple[Access, ...]
    width: int
    is_scattered: bool

    @property
    def vectors(self) -> list[tuple[Access, ...]]:
        lanes = self.width // self.accesses[0].size
        return [self.accesses[at : at + lanes] for at in range(0, len(self.accesses), lanes)]


class Diamond:
    """Splits a block at `place` into the test, the two forms of the accesses, and the rest."""

    def __init__(self, place: Instruction, runs: list[Run], as_warp: bool) -> None:
        """With `as_warp`, all lanes take the same arm, and stores stay in order."""
        self._place, self._runs, self._as_warp = place, runs, as_warp
        self._head = place.block
        function = self._head.function
        self._name = function.fresh_name("wide")
        self._wide, self._narrow, self._tail = (
            Block(f"{self._name}.{part}", function) for part in ("yes", "no", "done")
        )
        self._location = f", !dbg {place.debug_location}" if place.debug_location else ""

    def build(self, must_branch: bool) -> None:
        self._split()
        misaligned, vectors = "0", []
        for number, run in enumerate(self._runs):
            name = f"{self._name}.{number}"
            address = self._address(self._head, name, run.accesses[0])
            self._add(self._head, f"{name}.bits = ptrtoint {address} to i32")
            self._add(self._head, f"{name}.low = and i32 {name}.bits, {run.width - 1}")
            self._add(self._head, f"{name}.any = or i32 {name}.low, {misaligned}")
            misaligned = f"{name}.any"
            vectors += [(f"{name}.{at}", each, run.width) for at, each in enumerate(run.vectors)]
        if self._place.opcode == "store":
            self._keep_order(vectors)
        for vector in vectors:
            self._vector(*vector)
        self._add(self._head, f"{self._name} = icmp eq i32 {misaligned}, 0")
        is_aligned = Value(I1, self._name)
        if self._as_warp:
            is_aligned = Builder(self._head, "aligned").vote("all", self._name)
        arms = f"label {self._wide.label}, label {self._narrow.label}"
        self._add(self._head, f"br {is_aligned}, {arms}")
        mark_synthetic(self._head.terminator)
        self._add(self._wide, f"br label {self._tail.label}")
        own, tail = f"label {self._narrow.label}", f"label {self._tail.label}"
        if must_branch:  # ptxas would predicate both arms, but not one that looks like a loop
            never = opaque.never(Builder(self._narrow, "never"))
            self._add(self._narrow, f"br i1 {never}, {own}, {tail}")
            mark_synthetic(self._narrow.terminator)
        else:
            self._add(self._narrow, f"br {tail}")

    def _keep_order(self, vectors: list[tuple[str, tuple[Access, ...], int]]) -> None:
        """Sorts the vectors, and fills the narrow arm, as the program orders its stores."""
        members = {each.instruction for _, accesses, _ in vectors for each in accesses}
        stores = [each for each in (*self._head, *self._tail) if each in members]
        vectors.sort(key=lambda vector: stores.index(vector[1][0].instruction))
        for store in stores:
            copy = self._narrow.append(str(store))
            if self._as_warp:  # ptxas would order them by the registers that the vector needs
                copy.add_flag("volatile")

    def _split(self) -> None:
        head, tail, function = self._head, self._tail, self._head.function
        for instruction in list(self._place.onwards()):
            head.join(instruction.previous, instruction.next)
            tail.link(instruction, tail.last, None)
        later = function.blocks[function.blocks.index(head) + 1 :]
        function.insert_blocks([self._wide, self._narrow, tail], next(iter(later), None))
        successors = tail.successors
        for phi in [phi for b in function.blocks if b.label in successors for phi in b.phis]:
            phi.substitute({head.label: tail.label})

    def _add(self, block: Block, text: str) -> None:
        block.append(text + self._location)

    def _address(self, block: Block, name: str, access: Access) -> str:
        self._add(block, f"{name} = getelementptr i8, {GLOBAL} {access.base}, i64 {access.offset}")
        return f"{GLOBAL} {name}"

    def _vector(self, name: str, accesses: tuple[Access, ...], width: int) -> None:
        lane = f"i{8 * accesses[0].size}"
        kind, wide = f"<{len(accesses)} x {lane}>", self._wide
        address = self._address(wide, f"{name}.at", accesses[0])
        is_load = accesses[0].instruction.opcode == "load"
        vector = name if is_load else "poison"
        if is_load:
            self._add(wide, f"{name} = load {kind}, {address}, align {width}")
        for at, access in enumerate(accesses):
            part, old = f"{name}.{at}", access.instruction
            if is_load:
                narrow = self._address(self._narrow, f"{part}.at", access)
                self._add(wide, f"{part}.bits = extractelement {kind} {name}, i32 {at}")
                self._add(wide, f"{part} = bitcast {lane} {part}.bits to {access.type}")
                self._add(
                    self._narrow, f"{part}.one = load {old.type}, {narrow}, align {old.alignment}"
                )
                old.erase()
                arms = f"[ {part}, {wide.label} ], [ {part}.one, {self._narrow.label} ]"
                old.text = f"{old.result} = phi {access.type} {arms}"
                self._tail.link(old, None, self._tail.first)
            else:
                self._add(wide, f"{part}.bits = bitcast {old.operands[0]} to {lane}")
                self._add(
                    wide, f"{part} = insertelement {kind} {vector}, {lane} {part}.bits, i32 {at}"
                )
                old.erase()
                vector = part
        if not is_load:
            self._add(wide, f"store {kind} {vector}, {address}, align {width}")
