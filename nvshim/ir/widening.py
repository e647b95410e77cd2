"""Wide accesses to global memory whose alignment is known only at run time.

A thread that reads eight neighbouring floats through a `float *` needs eight loads, since the
pointer promises only four bytes of alignment. It nearly always has sixteen. So such a run gets a
test of its address, two wide loads if that passes, and the original loads if not.

This works on the IR in the middle of code generation, where every address has become a base
plus a constant.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from nvshim.ir import syntax
from nvshim.ir.model import Block, Function, Instruction, Module
from nvshim.ir.strides import Strides

_SIZES = {"i8": 1, "i16": 2, "half": 2, "bfloat": 2, "i32": 4, "float": 4, "i64": 8, "double": 8}
_GLOBAL = "ptr addrspace(1)"
_PRIVATE = ("ptr addrspace(3)", "ptr addrspace(4)", "ptr addrspace(5)", "ptr addrspace(101)")
_MOVABLE = frozenset(
    ["getelementptr", "add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor", "zext", "sext", "trunc", "addrspacecast"]
)
_MOST_BYTES = 128  # under one test, as all of them are then in registers at once
# How many accesses a test must save. One that differs from thread to thread costs far more.
_SCATTERED_SAVING, _UNIFORM_SAVING = 2, 6


@dataclass(frozen=True)
class _Access:
    instruction: Instruction
    base: str
    offset: int
    type: str

    @property
    def size(self) -> int:
        return _SIZES[self.type]


@dataclass(frozen=True)
class _Run:
    """Neighbouring accesses of one size, in order of address, that fill whole vectors."""

    accesses: tuple[_Access, ...]
    width: int
    is_scattered: bool

    @property
    def vectors(self) -> list[tuple[_Access, ...]]:
        lanes = self.width // self.accesses[0].size
        return [self.accesses[at : at + lanes] for at in range(0, len(self.accesses), lanes)]

    @property
    def worth(self) -> float:
        saved = len(self.accesses) - len(self.vectors)
        return saved / (_SCATTERED_SAVING if self.is_scattered else _UNIFORM_SAVING)


def widen(module: Module) -> bool:
    """Returns whether anything changed. Every value must have a name."""
    functions = [each for each in module.definitions if (each.body or "").count(_GLOBAL) > 2]
    return bool([each for each in functions if _Widener(each).widen()])


class _Widener:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._definitions = {each.result: each for each in function.instructions() if each.result}
        self._strides = Strides(self._definitions, function.module.types)

    def widen(self) -> bool:
        stretches = [each for block in self._function.blocks for each in self._stretches(block)]
        changed = False
        for stretch in stretches:
            for runs in _batches(_in_turn(stretch, list(self._runs(stretch)))):
                changed |= self._guard(runs)
        return changed

    def _access(self, instruction: Instruction) -> _Access | None:
        if instruction.opcode not in ("load", "store") or instruction.operation.flags:
            return None
        pointer, offset = instruction.operands[-1], 0
        kind = (instruction.operation.named_type or instruction.operands[0].type).text
        if pointer.type.text != _GLOBAL or kind not in _SIZES:
            return None
        base = pointer.text
        while (step := self._definitions.get(base)) and (
            bytes_ := _constant_step(step)
        ) is not None:
            base, offset = step.operands[0].text, offset + bytes_
        return _Access(instruction, base, offset, kind)

    def _stretches(self, block: Block) -> Iterator[list[_Access]]:
        """Loads that may all move up to the first, and stores that may all move down to the last."""
        loads: list[_Access] = []
        stores: list[_Access] = []
        for instruction in block:
            access, effect = self._access(instruction), _effect(instruction)
            if effect == "write" and loads:
                yield loads
                loads = []
            is_next_store = access and effect == "write" and _follows(access, stores)
            if effect and stores and not is_next_store:
                yield stores
                stores = []
            if access:
                (loads if effect == "read" else stores).append(access)
        yield from filter(None, (loads, stores))

    def _runs(self, stretch: list[_Access]) -> Iterator[_Run]:
        neighbours: list[list[_Access]] = []
        bases = {base: at for at, base in enumerate(dict.fromkeys(each.base for each in stretch))}
        for access in sorted(stretch, key=lambda each: (bases[each.base], each.offset)):
            last = neighbours[-1][-1] if neighbours else None
            if last and (last.base, last.size, last.offset + last.size) == (
                access.base,
                access.size,
                access.offset,
            ):
                neighbours[-1].append(access)
            else:
                neighbours.append([access])
        for accesses in neighbours:
            size = accesses[0].size
            if len(accesses) < 2:
                continue
            stride = self._strides.of(accesses[0].base)
            # With threads an odd distance apart, at most some of them could pass the test.
            widths = [
                w for w in (16, 8, 4) if size < w <= size * len(accesses) and stride.bytes % w == 0
            ]
            if widths:
                whole = len(accesses) - len(accesses) % (widths[0] // size)
                most = _MOST_BYTES // max(size, 2)
                for at in range(0, whole, most):
                    yield _Run(
                        tuple(accesses[at : min(at + most, whole)]), widths[0], stride.varies
                    )

    def _guard(self, runs: list[_Run]) -> bool:
        members = {each.instruction for run in runs for each in run.accesses}
        in_order = [each for each in runs[0].accesses[0].instruction.block if each in members]
        is_load = in_order[0].opcode == "load"
        place = in_order[0] if is_load else in_order[-1]
        if is_load and _pays(runs):
            runs = [run for run in runs if self._make_available(run.accesses[0].base, place)]
        if _pays(runs):
            _Diamond(place, runs).build()
        return _pays(runs)

    def _make_available(self, name: str, place: Instruction) -> bool:
        """Move the arithmetic behind an address above `place`, unless it needs a later load."""
        later = {each.result: each for each in _from(place) if each.result}
        needed, pending = set(), [name]
        while pending:
            if (instruction := later.get(pending.pop())) and instruction not in needed:
                if instruction.opcode not in _MOVABLE:
                    return False
                needed.add(instruction)
                pending += syntax.references(instruction.body)
        for instruction in later.values():
            if instruction in needed:
                instruction.erase()
                place.block.link(instruction, place.previous, place)
        return True


def _pays(runs: list[_Run]) -> bool:
    return sum(run.worth for run in runs) >= 1


def _from(instruction: Instruction | None) -> Iterator[Instruction]:
    while instruction:
        yield instruction
        instruction = instruction.next


def _constant_step(instruction: Instruction) -> int | None:
    if instruction.opcode != "getelementptr" or len(instruction.operands) != 2:
        return None
    size, count = _SIZES.get(str(instruction.operation.named_type)), instruction.operands[1].integer
    return None if size is None or count is None else size * count


def _effect(instruction: Instruction) -> str | None:
    """On global memory: "read", None, or "write", which stands for everything else as well."""
    opcode = instruction.opcode
    if opcode in ("load", "store"):
        if instruction.operation.flags:  # volatile or atomic
            return "write"
        if instruction.operands[-1].type.text in _PRIVATE:
            return None
        return "read" if opcode == "load" else "write"
    if opcode == "call":
        callee = instruction.block.function.module.functions.get(instruction.callee or "")
        attributes = callee.attributes if callee else instruction.call_attributes
        is_pure = attributes.get("memory") == "none" and "willreturn" in attributes
        return None if is_pure and "sideeffect" not in instruction.call.target else "write"
    return "write" if opcode in ("atomicrmw", "cmpxchg", "fence", "va_arg") else None


def _follows(store: _Access, earlier: list[_Access]) -> bool:
    """Whether it certainly overlaps none of them, so that their order does not matter."""
    return len(earlier) < _MOST_BYTES and all(
        each.base == store.base
        and (each.offset + each.size <= store.offset or store.offset + store.size <= each.offset)
        for each in earlier
    )


def _in_turn(stretch: list[_Access], runs: list[_Run]) -> list[_Run]:
    """Loads from the top and stores from the bottom, so that no split cuts through a later run."""
    is_load = stretch[0].instruction.opcode == "load"
    turn = {access: at for at, access in enumerate(stretch if is_load else stretch[::-1])}
    return sorted(runs, key=lambda run: min(map(turn.__getitem__, run.accesses)))


def _batches(runs: list[_Run]) -> Iterator[list[_Run]]:
    batch: list[_Run] = []
    for run in runs:
        if sum(len(each.vectors) * each.width for each in [*batch, run]) > _MOST_BYTES:
            yield batch
            batch = []
        batch.append(run)
    if batch:
        yield batch


class _Diamond:
    """Splits a block at `place` into the test, the two forms of the accesses, and the rest."""

    def __init__(self, place: Instruction, runs: list[_Run]) -> None:
        self._place, self._runs = place, runs
        self._head = place.block
        function = self._head.function
        self._name = function.fresh_name("wide")
        self._wide, self._narrow, self._tail = (
            Block(f"{self._name}.{part}", function) for part in ("yes", "no", "done")
        )
        self._location = f", !dbg {place.metadata['dbg']}" if "dbg" in place.metadata else ""

    def build(self) -> None:
        self._split()
        misaligned = "0"
        for number, run in enumerate(self._runs):
            name = f"{self._name}.{number}"
            address = self._address(self._head, name, run.accesses[0])
            self._add(self._head, f"{name}.bits = ptrtoint {address} to i32")
            self._add(self._head, f"{name}.low = and i32 {name}.bits, {run.width - 1}")
            self._add(self._head, f"{name}.any = or i32 {name}.low, {misaligned}")
            misaligned = f"{name}.any"
            for at, vector in enumerate(run.vectors):
                self._vector(f"{name}.{at}", vector, run.width)
        self._add(self._head, f"{self._name} = icmp eq i32 {misaligned}, 0")
        self._add(
            self._head, f"br i1 {self._name}, label {self._wide.label}, label {self._narrow.label}"
        )
        for block in (self._wide, self._narrow):
            self._add(block, f"br label {self._tail.label}")

    def _split(self) -> None:
        head, tail, blocks = self._head, self._tail, self._head.function.blocks
        for instruction in list(_from(self._place)):
            head.join(instruction.previous, instruction.next)
            instruction.block = tail
            tail.link(instruction, tail.last, None)
        at = blocks.index(head) + 1
        blocks[at:at] = [self._wide, self._narrow, tail]
        for block in blocks:
            if block.label in tail.successors:
                for phi in (each for each in block if each.opcode == "phi"):
                    phi.substitute({head.label: tail.label})

    def _add(self, block: Block, text: str) -> None:
        block.append(text + self._location)

    def _address(self, block: Block, name: str, access: _Access) -> str:
        self._add(block, f"{name} = getelementptr i8, {_GLOBAL} {access.base}, i64 {access.offset}")
        return f"{_GLOBAL} {name}"

    def _vector(self, name: str, accesses: tuple[_Access, ...], width: int) -> None:
        lane = f"i{8 * accesses[0].size}"
        kind, wide = f"<{len(accesses)} x {lane}>", self._wide
        address = self._address(wide, f"{name}.at", accesses[0])
        is_load = accesses[0].instruction.opcode == "load"
        vector = name if is_load else "poison"
        if is_load:
            self._add(wide, f"{name} = load {kind}, {address}, align {width}")
        for at, access in enumerate(accesses):
            part, old = f"{name}.{at}", access.instruction
            narrow = f"{self._address(self._narrow, f'{part}.at', access)}, align {_alignment(old)}"
            if is_load:
                self._add(wide, f"{part}.bits = extractelement {kind} {name}, i32 {at}")
                self._add(wide, f"{part} = bitcast {lane} {part}.bits to {access.type}")
                self._add(self._narrow, f"{part}.one = load {access.type}, {narrow}")
                old.erase()
                old.text = f"{old.result} = phi {access.type} [ {part}, {wide.label} ], [ {part}.one, {self._narrow.label} ]"
                self._tail.link(old, None, self._tail.first)
            else:
                self._add(wide, f"{part}.bits = bitcast {old.operands[0]} to {lane}")
                self._add(
                    wide, f"{part} = insertelement {kind} {vector}, {lane} {part}.bits, i32 {at}"
                )
                self._add(self._narrow, f"store {old.operands[0]}, {narrow}")
                old.erase()
                vector = part
        if not is_load:
            self._add(wide, f"store {kind} {vector}, {address}, align {width}")


def _alignment(access: Instruction) -> str:
    return access.body.rpartition(" ")[2]
