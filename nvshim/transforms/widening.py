"""Wide accesses to global memory whose alignment is known only at run time.

A thread that reads eight neighbouring floats through a `float *` needs eight loads, since the
pointer promises only four bytes of alignment. It nearly always has sixteen. So such a run gets a
test of its address, two wide loads if that passes, and the original loads if not.

This works on the IR in the middle of code generation, where every address has become a base
plus a constant.
"""

from collections.abc import Iterator

from nvshim.ir.model import Block, Function, Instruction, Module
from nvshim.transforms import motion
from nvshim.transforms.addresses import GLOBAL, SIZES, base_and_offset
from nvshim.transforms.diamond import Access, Diamond, Run, onwards
from nvshim.transforms.strides import Strides

_MOST_BYTES = 128  # under one test, as all of them are then in registers at once


def widen(module: Module) -> bool:
    """Returns whether anything changed. Every value must have a name."""
    functions = [each for each in module.definitions if (each.body or "").count(GLOBAL) > 2]
    return bool([each for each in functions if _Widener(each).widen()])


class _Widener:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._definitions = function.definitions()
        self._strides = Strides(self._definitions, function.module.types)

    def widen(self) -> bool:
        stretches = [each for block in self._function.blocks for each in self._stretches(block)]
        changed = False
        for stretch in stretches:
            for runs in _batches(_in_turn(stretch, list(self._runs(stretch)))):
                changed |= self._guard(runs)
        return changed

    def _access(self, instruction: Instruction) -> Access | None:
        if instruction.opcode not in ("load", "store") or instruction.operation.flags:
            return None
        pointer = instruction.operands[-1]
        kind = (instruction.operation.named_type or instruction.operands[0].type).text
        if pointer.type.text != GLOBAL or kind not in SIZES:
            return None
        return Access(instruction, *base_and_offset(pointer.text, self._definitions), kind)

    def _stretches(self, block: Block) -> Iterator[list[Access]]:
        """Loads that may move up to the first, and stores that may move down to the last."""
        loads: list[Access] = []
        stores: list[Access] = []
        for instruction in block:
            access, effect = self._access(instruction), motion.effect(instruction)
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

    def _runs(self, stretch: list[Access]) -> Iterator[Run]:
        neighbours: list[list[Access]] = []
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
            if widths and (stride.varies or size >= 4):  # unpacking costs as much as it saves
                whole = len(accesses) - len(accesses) % (widths[0] // size)
                most = _MOST_BYTES // max(size, 2)
                for at in range(0, whole, most):
                    yield Run(tuple(accesses[at : min(at + most, whole)]), widths[0], stride.varies)

    def _guard(self, runs: list[Run]) -> bool:
        members = {each.instruction for run in runs for each in run.accesses}
        in_order = [each for each in runs[0].accesses[0].instruction.block if each in members]
        is_load = in_order[0].opcode == "load"
        place = in_order[0] if is_load else in_order[-1]
        if is_load and _pays(runs):
            later = {each.result: each for each in onwards(place) if each.result}
            runs = [run for run in runs if motion.lift(run.accesses[0].base, later, place)]
        if _pays(runs):
            Diamond(place, runs).build()
        return _pays(runs)


def _pays(runs: list[Run]) -> bool:
    """Where all threads read the same address, the test costs as much as the vectors save."""
    return sum(len(run.accesses) - len(run.vectors) for run in runs if run.is_scattered) >= 2


def _follows(store: Access, earlier: list[Access]) -> bool:
    """Whether it certainly overlaps none of them, so that their order does not matter."""
    return len(earlier) < _MOST_BYTES and all(
        each.base == store.base
        and (each.offset + each.size <= store.offset or store.offset + store.size <= each.offset)
        for each in earlier
    )


def _in_turn(stretch: list[Access], runs: list[Run]) -> list[Run]:
    """Loads from the top and stores from the bottom, so that no split cuts through a later run."""
    is_load = stretch[0].instruction.opcode == "load"
    turn = {access: at for at, access in enumerate(stretch if is_load else stretch[::-1])}
    return sorted(runs, key=lambda run: min(map(turn.__getitem__, run.accesses)))


def _batches(runs: list[Run]) -> Iterator[list[Run]]:
    batch: list[Run] = []
    for run in runs:
        if sum(len(each.vectors) * each.width for each in [*batch, run]) > _MOST_BYTES:
            yield batch
            batch = []
        batch.append(run)
    if batch:
        yield batch
