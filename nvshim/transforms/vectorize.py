"""Makes vectors of a thread's neighbouring global accesses, behind a test of their alignment.

    load %p[0]; ... load %p[3]    =>    if (%p % 16 == 0) load <4 x i32> %p
                                        else load %p[0]; ... load %p[3]

A `float *` promises only four bytes of alignment, and nearly always has sixteen. This runs in the
middle of code generation, where every address has become a base plus a constant.

Legal because both arms touch the same bytes. Loads gather at the first of them and stores at the
last, across no write and no synchronisation point, and stores across no read either. Where
two lanes' stores may overlap, the later must still win: the warp then takes one arm together, and
the stores must run steadily up or down, or all fit one vector.
"""

from collections.abc import Iterator

from nvshim.analysis.affine import Affine
from nvshim.analysis.effects import Effect, effect, is_plain_global
from nvshim.analysis.lanes import Lanes
from nvshim.analysis.loops import loops
from nvshim.analysis.pointers import Pointers, is_word
from nvshim.ir.model import Block, Function, Instruction
from nvshim.ir.types import AddressSpace
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.diamond import Access, Diamond, Run
from nvshim.transforms.utils.motion import lift

_MOST_BYTES = 128  # under one test, as all of them are then in registers at once
_FEWEST_SAVED = 2  # accesses: the test itself costs about as much
_LONG_ARM = 8  # loads: in a loop, so many cost more while predicated off than vectors save


@transform("vectorize")
def vectorize(function: Function, context: Context) -> None:
    if function.uses_space(AddressSpace.GLOBAL):
        _Vectorizer(function, context).run()


class _Vectorizer:
    def __init__(self, function: Function, context: Context) -> None:
        self._function, self._context = function, context
        self._pointers, self._affine = function.get(Pointers), function.get(Affine)

    def run(self) -> None:
        stretches = [each for block in self._function.blocks for each in self._stretches(block)]
        found = [(each, runs) for each in stretches if (runs := list(self._runs(each)))]
        looping = self._function.get(loops) if found else ()
        blocks = {block for loop in looping for block in loop.blocks}
        repeated = {each[0].instruction for each, _ in found if each[0].instruction.block in blocks}
        for stretch, runs, may_overlap in [(*each, self._may_overlap(each[0])) for each in found]:
            if may_overlap and not _keeps_order(stretch, runs):
                reason = "lanes may overlap, and vectors would reorder their stores"
                self._context.missed(stretch[0].instruction, reason)
                continue
            for batch in _batches(_in_turn(stretch, runs)):
                self._guard(batch, may_overlap, stretch[0].instruction in repeated)

    def _may_overlap(self, stretch: list[Access]) -> bool:
        """Whether they are stores of which one may touch another one's bytes in another lane."""
        first = stretch[0]
        if first.instruction.opcode == "load":
            return False
        extent = max(e.offset + e.size for e in stretch) - min(e.offset for e in stretch)
        return self._function.get(Lanes).may_overlap(first.base, first.instruction.block, extent)

    def _access(self, each: Instruction) -> Access | None:
        if not is_plain_global(each) or not is_word(each.named_type):
            return None
        return Access(each, *self._pointers.base_and_offset(each.pointer.text), each.named_type)

    def _stretches(self, block: Block) -> Iterator[list[Access]]:
        """Loads that may move up to the first, and stores that may move down to the last."""
        loads: list[Access] = []
        stores: list[Access] = []
        for instruction in block:
            access, does = self._access(instruction), effect(instruction)
            if does is Effect.WRITE and loads:
                yield loads
                loads = []
            is_next_store = access and does is Effect.WRITE and _follows(access, stores)
            if does and stores and not is_next_store:
                yield stores
                stores = []
            if access:
                (loads if does is Effect.READ else stores).append(access)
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
            stride = self._affine.stride(accesses[0].base)
            # With threads an odd distance apart, at most some of them could pass the test.
            widths = [
                w for w in (16, 8, 4) if size < w <= size * len(accesses) and stride.bytes % w == 0
            ]
            if widths and (stride.varies or size >= 4):  # unpacking costs as much as it saves
                whole = len(accesses) - len(accesses) % (widths[0] // size)
                most = _MOST_BYTES // max(size, 2)
                for at in range(0, whole, most):
                    yield Run(tuple(accesses[at : min(at + most, whole)]), widths[0], stride.varies)

    def _guard(self, runs: list[Run], as_warp: bool, in_loop: bool) -> None:
        members = {each.instruction for run in runs for each in run.accesses}
        in_order = [each for each in runs[0].accesses[0].instruction.block if each in members]
        is_load = in_order[0].opcode == "load"
        place = in_order[0] if is_load else in_order[-1]
        if is_load and _pays(runs):
            later = {each.result: each for each in place.onwards() if each.result}
            runs = [run for run in runs if lift(run.accesses[0].base, later, place)]
        if _pays(runs):
            count = sum(len(run.accesses) for run in runs)
            vectors = sum(len(run.vectors) for run in runs)
            self._context.fired(place, f"{count} {place.opcode}s become {vectors} where aligned")
            Diamond(place, runs, as_warp).build(in_loop and is_load and count >= _LONG_ARM)
        else:
            self._context.missed(place, "vectors would save less than the test of alignment costs")


def _keeps_order(stores: list[Access], runs: list[Run]) -> bool:
    offsets = [each.offset for each in stores]
    is_one_vector = len(runs[0].vectors[0]) == len(stores)
    return is_one_vector or sorted(offsets) in (offsets, offsets[::-1])


def _pays(runs: list[Run]) -> bool:
    """Where all threads read the same address, the test costs as much as the vectors save."""
    return (
        sum(len(run.accesses) - len(run.vectors) for run in runs if run.is_scattered)
        >= _FEWEST_SAVED
    )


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
