"""A copy of the memory that a launch may write, kept on the device."""

import struct
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

from nvshim.replay.driver import OUT, DriverError, words
from nvshim.replay.gpu import Gpu
from nvshim.replay.launch import Launch, Place
from nvshim.replay.stores import Format, Record, Stores
from nvshim.replay.units import NotReplayed

_PIECE = 1 << 18
_DIFFERENCE = struct.Struct("<QQIf")


class Range(NamedTuple):
    address: int
    size: int
    name: str = ""  # of a variable

    @property
    def end(self) -> int:
        return self.address + self.size


@dataclass(frozen=True)
class Buffer:
    """From an address that an argument gives, or the start of a range, up to the next such."""

    address: int
    owners: tuple[Place | str, ...]
    formats: Format
    record: Record


class Piece(NamedTuple):
    address: int
    size: int
    buffer: Buffer

    @property
    def contents(self) -> int:
        """As helpers.cu's Piece has them, in one word."""
        size, integers = self.buffer.record
        phase = (self.address - self.buffer.address) % (size or 1)
        return self.buffer.formats | size << 8 | phase << 16 | integers << 32


@dataclass
class Difference:
    """Within one buffer."""

    bytes: int
    error: float  # at most 1 if rounding explains it
    address: int  # of the largest error, or of the first wrong byte
    format: Format  # in which the error was taken
    expected: int  # where the other value is


def containing(ranges: Sequence[Range], address: int) -> Range | None:
    """Of sorted ones. An end counts as within."""
    at = bisect_right(ranges, address, key=lambda each: each.address) - 1
    return ranges[at] if at >= 0 and address <= ranges[at].end else None


def split(ranges: Iterable[Range], buffers: Callable[[Range], list[Buffer]]) -> Iterator[Piece]:
    for each in ranges:
        parts = buffers(each)
        for buffer, end in zip(
            parts, [*(part.address for part in parts[1:]), each.end], strict=True
        ):
            starts = [
                buffer.address,
                *range(buffer.address // _PIECE * _PIECE + _PIECE, end, _PIECE),
            ]
            yield from (
                Piece(a, b - a, buffer) for a, b in zip(starts, [*starts[1:], end], strict=True)
            )


def pieces_of(ranges: Iterable[Range]) -> Iterator[Piece]:
    return split(ranges, lambda each: [Buffer(each.address, (), Format(0), Record())])


def table(pieces: Iterable[Piece], saved: Iterable[int]) -> bytes:
    return b"".join(
        words(p.address, at, p.size, p.contents) for p, at in zip(pieces, saved, strict=True)
    )


class Snapshot:
    """Leaving it puts the memory back as it was."""

    def __init__(self, gpu: Gpu, ranges: Sequence[Range], launch: Launch, stores: Stores) -> None:
        self._held = ExitStack()
        self._gpu, owners = gpu, dict[int, list[Place | str]]()
        for place, word in launch.words():
            owners.setdefault(word, []).append(place)

        def buffers(each: Range) -> list[Buffer]:
            found = []
            for start in sorted(
                {each.address, *(at for at in owners if each.address < at < each.end)}
            ):
                own: list[Place | str] = [*owners.get(start, ()), *filter(None, [each.name])]
                found.append(Buffer(start, tuple(own), stores.in_buffer(own), stores.record(own)))
            return found

        self._pieces = list(split(ranges, buffers))
        self._before = self._expected = list[int]()

    def __enter__(self) -> "Snapshot":
        try:
            self._before = self._expected = self._copy(self._pieces)
            self._all = self._written = self._upload(self._pieces, self._before)
        except BaseException:
            self._held.close()
            raise
        self._held.callback(self._finish)
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def _finish(self) -> None:
        gpu = self._gpu
        if not gpu.is_lost and not gpu.driver.attempt("cuStreamSynchronize", gpu.stream)[0]:
            self.restore()
            gpu.synchronise()

    def _upload(self, pieces: Sequence[Piece], saved: Sequence[int]) -> tuple[int, int]:
        """A table's length, and its address."""
        return len(pieces), self._held.enter_context(self._gpu.memory(table(pieces, saved)))

    def _copy(self, pieces: Sequence[Piece]) -> list[int]:
        """Each copy is aligned as its piece is."""
        offsets, size = [], 0
        for each in pieces:
            offsets.append(size + each.address % 16)
            size = (offsets[-1] + each.size + 15) // 16 * 16
        try:
            start = self._held.enter_context(self._gpu.memory(size))
        except DriverError:
            raise NotReplayed(f"its {size >> 20:,} MB of memory are too much to save") from None
        saved = [start + each for each in offsets]
        with self._gpu.memory(table(pieces, saved)) as listed:
            self._gpu.help("save", len(pieces), listed)
            self._gpu.synchronise()
        return saved

    def _changed(self, listed: tuple[int, int]) -> list[int]:
        gpu, count = self._gpu, len(self._pieces)
        with gpu.memory(bytes(count)) as flags:
            gpu.help("find_changes", *listed, flags)
            gpu.synchronise()
            return [at for at, flag in enumerate(gpu.driver.read(flags, count)) if flag]

    def expect(self) -> None:
        """Takes what a run has left as the right result."""
        changed, self._expected = self._changed(self._all), list(self._before)
        for at, copy in zip(changed, self._copy([self._pieces[at] for at in changed]), strict=True):
            self._expected[at] = copy
        self._results = self._upload(self._pieces, self._expected)
        buffers = {self._pieces[at].buffer for at in changed}
        written = [at for at, each in enumerate(self._pieces) if each.buffer in buffers]
        self._written = self._upload(
            [self._pieces[at] for at in written], [self._before[at] for at in written]
        )

    def restore(self, is_quick: bool = False) -> None:
        """Quickly, only the buffers that the expected run wrote, so others stay in the cache."""
        self._gpu.help("restore", *(self._written if is_quick else self._all))

    def differences(self) -> dict[Buffer, Difference]:
        """Between the memory as it is and the expected result."""
        gpu, found = self._gpu, dict[Buffer, Difference]()
        if not (changed := self._changed(self._results)):
            return found
        pieces, saved = [self._pieces[at] for at in changed], [self._expected[at] for at in changed]
        size = _DIFFERENCE.size * len(pieces)
        with gpu.memory(table(pieces, saved)) as listed, gpu.memory(bytes(size)) as results:
            gpu.help("measure", len(pieces), listed, results)
            gpu.synchronise()
            rows = _DIFFERENCE.iter_unpack(gpu.driver.read(results, size))
        for piece, copy, (count, inverted, place, error) in zip(pieces, saved, rows, strict=True):
            is_number = error < 1e38
            offset = place >> 2 if is_number else 2**64 - 1 - inverted
            new = Difference(
                count, error, piece.address + offset, Format(is_number << place % 4), copy + offset
            )
            if (old := found.setdefault(piece.buffer, new)) is not new:
                found[piece.buffer] = max(old, new, key=lambda each: each.error)
                found[piece.buffer].bytes = old.bytes + new.bytes
        return found


def free_memory(gpu: Gpu) -> int:
    return gpu.driver("cuMemGetInfo_v2", OUT, OUT)
