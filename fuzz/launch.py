"""What a kernel is started with: its grid, its arguments and the data behind them."""

import random
import struct
from dataclasses import dataclass
from functools import cache

MOST_THREADS = 512  # in a grid, unless it is a large one
LARGE_GRID = 2**22 + 2**12  # threads; nvshim's prefetches run from 2**22
DYNAMIC_SHARED = 4096  # bytes
POOL_BYTES = 8 * 509  # a prime number of elements, so that no stride meets the same ones


@dataclass(frozen=True)
class Buffer:
    pool: str  # repeated to fill it
    size: int  # bytes
    is_compared: bool = False


def _rows(size: int) -> int:
    """Each thread owns a row. The rest is room for pointers that do not start at the beginning."""
    return MOST_THREADS * size + 64


BUFFERS = {
    "in": Buffer("words", 2**16),
    "counts": Buffer("counts", 2**13),
    "wide": Buffer("longs", 2**13),
    "reals": Buffer("floats", 2**16),
    "doubles": Buffer("doubles", 2**13),
    "values": Buffer("ordinary", 2**16),
    "big": Buffer("words", 4 * LARGE_GRID),
    "from": Buffer("words", 2**13),
    "ignored": Buffer("zeros", _rows(4)),  # for values that no compiler has to agree on
    "out": Buffer("zeros", _rows(40), True),
    "io": Buffer("words", _rows(4), True),
    "a": Buffer("words", _rows(128), True),
    "halves": Buffer("words", _rows(32), True),
    "vectors": Buffer("words", _rows(32), True),
    "records": Buffer("words", _rows(96), True),
    "spread": Buffer("words", 2**15, True),
    "slabs": Buffer("words", 32 * 1280, True),
    "board": Buffer("words", 2**12, True),
    "sums": Buffer("zeros", 256, True),
    "flags": Buffer("zeros", 64, True),
    "to": Buffer("words", _rows(4), True),
    "bytes": Buffer("zeros", LARGE_GRID, True),
}


@dataclass(frozen=True)
class Pointer:
    buffer: str
    offset: int = 0  # bytes


Argument = tuple[Pointer | int, ...]  # a scalar, or the members of a struct


@dataclass(frozen=True)
class Launch:
    kernel: str
    blocks: int
    threads: int
    is_cooperative: bool
    arguments: tuple[Argument, ...]
    rotation: int  # bytes of each pool that come before the start of a buffer

    @property
    def buffers(self) -> list[str]:
        members = [member for argument in self.arguments for member in argument]
        return sorted({each.buffer for each in members if isinstance(each, Pointer)})


_WORDS = (0, 0, 1, 2, 31, 32, 255, 0x8000, 0xFFFF, 2**31 - 1, 2**31, 2**32 - 2, 2**32 - 1)
_COUNTS = (0, 0, 0, 1, 31, 32, 32, 33, 63, 64, 65, 255, 256, 2**31, 2**32 - 1)
_LONGS = (0, 1, 5, 63, 64, 2**32, 2**32 + 1, 2**32 + 33, 2**33 - 1, 2**63 - 1, 2**63, 2**64 - 1)
_FLOATS = (  # zeros, denormals, limits, infinities and NaNs with payloads
    *(0, 0x80000000, 1, 0x807FFFFF, 0x00800000, 0x3F800000, 0x4F000000, 0xCF000000),
    *(0x7F167699, 0xFEC00000, 0x7F800000, 0xFF800000, 0xFFC01234, 0x7F800001, 0x7FC0BEEF),
)
_DOUBLES = (0, 2**63, 1, 2**52 - 1, 0x7FF << 52, 0xFFF8000012345678, 0x7FF0000000000001)


def _element(name: str, rng: random.Random) -> bytes:
    def mixed(code: str, edges: tuple[int, ...], share: float, usual: bytes) -> bytes:
        return struct.pack(code, rng.choice(edges)) if rng.random() < share else usual

    real = rng.uniform(-4, 4) * rng.choice((1, 1, 1, 100))
    match name:
        case "words":
            return mixed("I", _WORDS, 0.3, rng.randbytes(4))
        case "counts":
            return mixed("I", _COUNTS, 0.5, struct.pack("I", rng.randrange(33)))
        case "longs":
            return mixed("Q", _LONGS, 0.5, rng.randbytes(8))
        case "floats":
            return mixed("I", _FLOATS, 0.15, struct.pack("f", real))
        case "doubles":
            return mixed("Q", _DOUBLES, 0.15, struct.pack("d", real))
        case "ordinary":
            return struct.pack("f", rng.uniform(-2, 2))
    return bytes(4)


@cache
def pool(name: str) -> bytes:
    rng = random.Random(name)
    return b"".join(_element(name, rng) for _ in range(POOL_BYTES // 4))[:POOL_BYTES]
