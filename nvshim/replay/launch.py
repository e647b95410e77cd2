"""One launch of a kernel, and all the launches that have one shape."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

_ATTRIBUTE_BYTES = 72  # of a CUlaunchAttribute
# Cooperative, the size and scheduling of clusters, and the share of shared memory. The others tie
# a launch to its neighbours in a stream.
_OWN_ATTRIBUTES = (2, 4, 5, 11, 14)

Sizes = tuple[int, ...]  # of the grid and then the block, each in x, y and z


class Place(NamedTuple):
    """Within a kernel's arguments."""

    argument: int
    offset: int


@dataclass(frozen=True)
class Launch:
    kernel: str
    sizes: Sizes
    shared: int
    arguments: tuple[bytes, ...]
    is_cooperative: bool = False
    attributes: bytes = b""
    number: int = 1  # among those of its shape
    context: int = 0
    module: int = 0
    function: int = 0

    @property
    def own_attributes(self) -> list[bytes]:
        starts = range(0, len(self.attributes), _ATTRIBUTE_BYTES)
        every = (self.attributes[at : at + _ATTRIBUTE_BYTES] for at in starts)
        return [each for each in every if int.from_bytes(each[:4], "little") in _OWN_ATTRIBUTES]

    def words(self) -> Iterator[tuple[Place, int]]:
        """Every eight bytes that may be a pointer."""
        for index, argument in enumerate(self.arguments):
            whole = argument[: len(argument) // 8 * 8]
            for at, (word,) in enumerate(struct.iter_unpack("<Q", whole)):
                yield Place(index, 8 * at), word

    def __str__(self) -> str:
        grid, block = (
            "x".join(map(str, part)).replace("x1x1", "").removesuffix("x1")
            for part in (self.sizes[:3], self.sizes[3:])
        )
        return f"launch {self.number} of <<<{grid}, {block}>>>"


@dataclass(frozen=True)
class Shape:
    kernel: str
    sizes: Sizes
    launches: int
    nanoseconds: int
    in_graphs: int
    arguments: bytes  # of the first launch, end to end
    varied: bytes  # the bits in which others differed
