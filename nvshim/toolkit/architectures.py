"""What a multiprocessor of each architecture holds, and so how many warps are resident.

The figures are those of cuda_occupancy.h and of libcu++'s `arch_traits`.
"""

from dataclasses import dataclass

MOST_REGISTERS = 255
WARP = 32  # threads
WARPS_IN_BLOCK = 32
# Each of a multiprocessor's four partitions has 512 registers for a lane, handed out in eights.
_PARTITIONS, _LANE_REGISTERS, _GRANULE = 4, 512, 8
_KB = 1024


@dataclass(frozen=True)
class Multiprocessor:
    warps: int
    blocks: int
    shared: int  # bytes

    @property
    def full_occupancy(self) -> int:
        """The most registers that cost no warp."""
        return registers_for(self.warps)

    def resident_warps(self, registers: int, block: int = WARPS_IN_BLOCK, shared: int = 0) -> int:
        """The most that any launch keeps resident, with blocks of up to `block` warps."""
        blocks = min(self.blocks, self.shared // max(shared, 1))
        return min(self.warps, _warps_for(registers), max(blocks, 1) * block)


# Where a family's code runs on several chips, the row has the most that any of them holds.
_MULTIPROCESSORS = {
    70: Multiprocessor(64, 32, 96 * _KB),
    75: Multiprocessor(32, 16, 64 * _KB),
    80: Multiprocessor(64, 32, 164 * _KB),
    86: Multiprocessor(48, 24, 164 * _KB),  # sm_87 has that memory, and sm_89 those blocks
    87: Multiprocessor(48, 16, 164 * _KB),
    88: Multiprocessor(48, 24, 100 * _KB),
    89: Multiprocessor(48, 24, 100 * _KB),
    90: Multiprocessor(64, 32, 228 * _KB),
    100: Multiprocessor(64, 32, 228 * _KB),
    101: Multiprocessor(48, 24, 228 * _KB),
    103: Multiprocessor(64, 32, 228 * _KB),
    110: Multiprocessor(48, 24, 228 * _KB),
    120: Multiprocessor(48, 24, 100 * _KB),
    121: Multiprocessor(48, 24, 100 * _KB),
}


def multiprocessor(sm: int) -> Multiprocessor:
    """An unknown one is taken to be the largest, which asks the most of a kernel."""
    return _MULTIPROCESSORS.get(sm, _MULTIPROCESSORS[90])


def _warps_for(registers: int) -> int:
    granules = -(-max(registers, 1) // _GRANULE)
    return _PARTITIONS * (_LANE_REGISTERS // (granules * _GRANULE))


def largest_block(registers: int) -> int:
    """In warps. Every architecture lets one block have all of a multiprocessor's registers."""
    return min(_warps_for(registers), WARPS_IN_BLOCK)


def registers_for(warps: int) -> int:
    """The most registers with which so many warps fit."""
    in_partition = -(-warps // _PARTITIONS)
    return min(_LANE_REGISTERS // in_partition // _GRANULE * _GRANULE, MOST_REGISTERS)
