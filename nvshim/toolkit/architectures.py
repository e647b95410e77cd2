"""Each architecture's limits and features, and how many warps are resident.

The limits are those of cuda_occupancy.h and of libcu++'s `arch_traits`.
"""

from dataclasses import dataclass, replace
from functools import cache, partial

LARGEST_GPU = 90  # no multiprocessor holds more than this one's
MOST_REGISTERS = 255
WARP = 32  # threads
WARPS_IN_BLOCK = 32
# Each of a multiprocessor's four partitions has 512 registers for a lane, handed out in eights.
_PARTITIONS, _LANE_REGISTERS, _GRANULE = 4, 512, 8
_KB = 1024


@dataclass(frozen=True)
class Architecture:
    sm: int  # of its row in the table, which LLVM 22 knows
    # What one multiprocessor holds. The default is the largest, which asks the most of a kernel.
    warps: int = 64
    blocks: int = 32
    shared: int = 228 * _KB
    has_independent_threads: bool = False  # each lane has its own program counter
    has_warp_reductions: bool = False  # redux.sync
    splits_double_literals: bool = False  # ptxas builds one from two halves before each use
    # Its memory is fast enough to need prefetches, and its L2 large enough to hold what they bring.
    gains_from_prefetch: bool = False
    has_wide_rotation: bool = False  # without it, nvcc writes one of 64 bits as two shifts
    has_families: bool = False  # such as sm_100f; a fatbin then repeats its cubins' .nv.compat

    @property
    def full_occupancy(self) -> int:
        """The most registers that cost no warp."""
        return registers_for(self.warps)

    def resident_warps(self, registers: int, block: int = WARPS_IN_BLOCK, shared: int = 0) -> int:
        """The most that any launch keeps resident, with blocks of up to `block` warps."""
        blocks = min(self.blocks, self.shared // max(shared, 1))
        return min(self.warps, _warps_for(registers), max(blocks, 1) * block)


_maxwell = _pascal = Architecture
_volta = _turing = partial(_pascal, has_independent_threads=True)
_ampere = _ada = partial(_turing, has_warp_reductions=True)
_hopper = partial(_ampere, splits_double_literals=True)
_blackwell = partial(_hopper, has_wide_rotation=True, has_families=True)
# Where a family's code runs on several chips, the row has the most that any of them holds.
_TABLE = (
    *map(_maxwell, (50, 52, 53)),
    *map(_pascal, (60, 61, 62)),
    _volta(70, 64, 32, 96 * _KB),
    _volta(72),
    _turing(75, 32, 16, 64 * _KB),
    _ampere(80, 64, 32, 164 * _KB),
    _ampere(86, 48, 24, 164 * _KB),  # sm_87 has that memory, and sm_89 those blocks
    _ampere(87, 48, 16, 164 * _KB),
    _ampere(88, 48, 24, 100 * _KB),
    _ada(89, 48, 24, 100 * _KB),
    _hopper(90, 64, 32, 228 * _KB, gains_from_prefetch=True),
    _blackwell(100, 64, 32, 228 * _KB, gains_from_prefetch=True),
    _blackwell(101, 48, 24, 228 * _KB, gains_from_prefetch=True),
    _blackwell(103, 64, 32, 228 * _KB, gains_from_prefetch=True),
    _blackwell(110, 48, 24, 228 * _KB),
    _blackwell(120, 48, 24, 100 * _KB),
    _blackwell(121, 48, 24, 100 * _KB),
)


@cache
def architecture(sm: int) -> Architecture:
    """An unknown one has the features of the newest older one, and the largest multiprocessor."""
    row = next((each for each in reversed(_TABLE) if each.sm <= sm), _TABLE[0])
    if row.sm == sm:
        return row
    most = Architecture(sm)
    return replace(row, warps=most.warps, blocks=most.blocks, shared=most.shared)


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
