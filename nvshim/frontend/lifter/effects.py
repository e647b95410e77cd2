"""What an instruction that stays assembly writes, and what else it may do.

An instruction that is not listed may write any of its registers and any memory.
"""

import re
from dataclasses import dataclass
from enum import Enum
from functools import cache


class Reach(Enum):
    """Its value is the attributes of the call."""

    REGISTERS = " nounwind willreturn memory(none)"
    # The carry flag and the warp's other threads. These keep their order among themselves.
    HIDDEN_STATE = " convergent nounwind memory(inaccessiblemem: readwrite)"
    MEMORY = " convergent nounwind"


class Writes(Enum):
    NOTHING = 0
    FIRST = 1
    UPDATES_FIRST = 2
    ANY = 3


@dataclass(frozen=True)
class Effects:
    reach: Reach
    writes: Writes


_ARITHMETIC = (
    "abs add and bfe bfi bfind bmsk brev clz cnot copysign cos createpolicy cvt cvta div dp2a dp4a "
    "ex2 fma fns getctarank isspacep lg2 lop3 mad mad24 mapa max min mov mul mul24 neg not or popc "
    "prmt rcp rem rsqrt sad selp set setp shf shl shr sin slct sqrt sub szext tanh testp xor "
    "v(?:add|sub|absdiff|min|max|shl|shr|mad|set|avrg)[24]?"
)
_CARRY = r"addc subc madc (?:add|sub|mad)(?:\.\w+)*\.cc"
_WARP_WIDE = r"activemask mma movmatrix wmma\.mma"
_WITH_RESULT = (
    r"alloca atom bar(?:rier)?(?:\.cta)?\.red clusterlaunchcontrol\.query_cancel istypep ld "
    r"ldmatrix ldu mbarrier\.(?:arrive|arrive_drop|test_wait|try_wait|pending_count) "
    "elect match redux shfl vote "
    r"multimem\.ld_reduce stacksave suld suq tcgen05\.ld\.sync tex tld4 txq wmma\.load"
)
_WITHOUT_RESULT = (
    r"applypriority bar barrier cp discard fence griddepcontrol membar multimem\.(?:st|red) "
    r"mbarrier\.(?:init|inval|expect_tx|complete_tx) nanosleep prefetch prefetchu red "
    r"stackrestore st stmatrix sured sust tcgen05\.(?:alloc|dealloc|st|cp|shift|mma|commit) "
    r"tensormap wmma\.store"
)
_RULES = [
    (re.compile(rf"(?:{'|'.join(names.split())})(?:\.|$)"), Effects(reach, writes))
    for names, reach, writes in (
        (_CARRY, Reach.HIDDEN_STATE, Writes.FIRST),
        (_ARITHMETIC, Reach.REGISTERS, Writes.FIRST),
        (_WARP_WIDE, Reach.HIDDEN_STATE, Writes.FIRST),
        (_WITH_RESULT, Reach.MEMORY, Writes.FIRST),
        (_WITHOUT_RESULT, Reach.MEMORY, Writes.NOTHING),
        (r"wgmma\.mma_async", Reach.MEMORY, Writes.UPDATES_FIRST),
    )
]


@cache
def effects_of(opcode: str) -> Effects:
    matching = (effects for pattern, effects in _RULES if pattern.match(opcode))
    return next(matching, Effects(Reach.MEMORY, Writes.ANY))
