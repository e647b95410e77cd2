"""Which memory of a process must be saved before a launch runs again."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from nvshim.replay.driver import OUT, words
from nvshim.replay.gpu import Gpu
from nvshim.replay.launch import Launch
from nvshim.replay.snapshot import Range, containing, free_memory, pieces_of, table
from nvshim.replay.stores import Stores
from nvshim.replay.units import NotReplayed

_MEMORY_TYPE = 2  # an attribute of a pointer
_PLAUSIBLE = range(2**32, 2**57)
_QUICKLY_SAVED = 4 << 30


class Kind(IntEnum):
    """As nvshim_host.h has them."""

    DEVICE = 0
    MANAGED = 1
    PINNED = 2
    STREAM_ORDERED = 3
    MAPPED = 4


@dataclass(frozen=True)
class Memory:
    own: list[Range]  # the context's own, which no thread of the host can write meanwhile
    others: list[Range]
    pinned: set[Range]


def listed(gpu: Gpu) -> Memory:
    gpu.driver("nvshim_list_allocations")
    count = int.from_bytes(gpu.driver.scratch[:8], "little")
    found, last = Memory([], [], set()), None
    for address, size, kind, context in struct.iter_unpack(
        "<4Q", gpu.driver.scratch[8 : 8 + 32 * count]
    ):
        each = Range(address, size)
        if kind == last == Kind.MAPPED and found.others[-1].end == address:
            each = Range(found.others[-1].address, found.others.pop().size + size)
        is_own = kind in (Kind.DEVICE, Kind.STREAM_ORDERED) and context == gpu.context
        (found.own if is_own else found.others).append(each)
        found.pinned.update([each] * (kind == Kind.PINNED))
        last = kind
    return found


def to_save(
    gpu: Gpu, memory: Memory, variables: Sequence[Range], launch: Launch, stores: Stores
) -> list[Range]:
    """Memory that other threads may be writing is left alone, unless some pointer leads there."""
    known = sorted([*memory.own, *memory.others, *variables])
    given = set(_given(gpu, known, launch, stores))
    is_small = sum(each.size for each in memory.own) < min(_QUICKLY_SAVED, free_memory(gpu) // 4)
    chosen = {*given, *variables, *(memory.own if is_small or not stores.are_direct else ())}
    return sorted(chosen if stores.are_direct else with_pointees(gpu, chosen, memory.others))


def all_reached(
    gpu: Gpu, memory: Memory, variables: Sequence[Range], launch: Launch
) -> list[Range]:
    """All that the kernel may read, too."""
    known = sorted([*memory.own, *memory.others])
    given = filter(None, (containing(known, word) for _, word in launch.words()))
    return sorted(with_pointees(gpu, {*given, *variables}, known))


def _given(gpu: Gpu, known: Sequence[Range], launch: Launch, stores: Stores) -> Iterator[Range]:
    for place, word in launch.words():
        if found := containing(known, word):
            yield from filter(None, (found, containing(known, word - 1)))
        elif word in _PLAUSIBLE and (place in stores.formats or not stores.are_direct):
            is_foreign = not gpu.driver.attempt("cuPointerGetAttribute", OUT, _MEMORY_TYPE, word)[0]
            is_pointer = place in stores.formats or place in stores.pointers
            if (
                is_foreign
                or (is_pointer and gpu.reaches_any_host_memory)
                or place in stores.formats
            ):
                raise NotReplayed(
                    f"argument {place.argument + 1} leads to memory that cannot be saved"
                )


def with_pointees(gpu: Gpu, start: set[Range], candidates: Sequence[Range]) -> set[Range]:
    """Takes any word that lies within a range for a pointer."""
    found, new = set(start), start
    while new and (rest := [each for each in candidates if each not in found]):
        pieces = list(pieces_of(new))
        bounds = b"".join(words(each.address, each.end, 0, 0) for each in rest)
        with (
            gpu.memory(table(pieces, [0] * len(pieces))) as listed,
            gpu.memory(bounds) as ranges,
            gpu.memory(bytes(len(rest))) as flags,
        ):
            gpu.help("find_pointers", len(pieces), listed, ranges, len(rest), flags)
            gpu.synchronise()
            new = {
                each
                for each, flag in zip(rest, gpu.driver.read(flags, len(rest)), strict=True)
                if flag
            }
        found |= new
    return found
