"""What each PTX instruction does, for all that treat one as inline assembly.

One that is not listed may write any of its registers and any memory, and wait for anything.
"""

from enum import Enum
from functools import cache
from typing import NamedTuple


class Reach(Enum):
    """Its value is the attributes of a call that runs the instruction."""

    REGISTERS = " nounwind willreturn memory(none)"
    # The carry flag and the warp's other threads. These keep their order among themselves.
    HIDDEN_STATE = " convergent nounwind memory(inaccessiblemem: readwrite)"
    MEMORY = " convergent nounwind"


class Writes(Enum):
    """Which of its operands."""

    NOTHING = 0
    FIRST = 1
    UPDATES_FIRST = 2
    ANY = 3


class Effects(NamedTuple):
    reach: Reach = Reach.MEMORY
    writes: Writes = Writes.ANY
    # A thread learns nothing by it of what another block has done since the launch.
    stays_in_block: bool = False
    is_pure: bool = False  # its results depend on its operands alone


_CARRY = Effects(Reach.HIDDEN_STATE, Writes.FIRST, stays_in_block=True)
# By the start of the opcode. The longest that is listed counts.
_ROWS = {
    Effects(Reach.REGISTERS, Writes.FIRST, stays_in_block=True, is_pure=True): """
        abs add and bfe bfi bfind bmsk brev clz cnot copysign cos cvt cvta div dp2a dp4a ex2 fma fns
        isspacep lg2 lop3 mad mad24 max min mov mul mul24 neg not or popc prmt rcp rem rsqrt sad
        selp set setp shf shl shr sin slct sqrt sub szext tanh testp xor vabsdiff vabsdiff2
        vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vset vset2
        vset4 vshl vshr vsub vsub2 vsub4""",
    Effects(Reach.REGISTERS, Writes.FIRST, stays_in_block=True): "createpolicy mapa",
    Effects(Reach.REGISTERS, Writes.FIRST): "getctarank",
    Effects(Reach.HIDDEN_STATE, Writes.FIRST, stays_in_block=True, is_pure=True): "mma",
    _CARRY: "addc subc madc activemask movmatrix wmma.mma",
    Effects(writes=Writes.FIRST, stays_in_block=True): """
        bar.red bar.cta.red barrier.red barrier.cta.red elect ld ldmatrix ldu match redux shfl tex
        tld4 vote wmma.load""",
    Effects(writes=Writes.FIRST): """
        alloca atom clusterlaunchcontrol.query_cancel istypep mbarrier.arrive mbarrier.arrive_drop
        mbarrier.pending_count mbarrier.test_wait mbarrier.try_wait multimem.ld_reduce stacksave
        suld suq tcgen05.ld.sync txq""",
    Effects(writes=Writes.NOTHING, stays_in_block=True): """
        bar barrier cp membar.cta prefetch red st stmatrix wmma.store""",
    Effects(writes=Writes.NOTHING): """
        applypriority discard fence griddepcontrol mbarrier.complete_tx mbarrier.expect_tx
        mbarrier.init mbarrier.inval membar multimem.red multimem.st nanosleep prefetchu
        stackrestore sured sust tcgen05.alloc tcgen05.commit tcgen05.cp tcgen05.dealloc tcgen05.mma
        tcgen05.shift tcgen05.st tensormap""",
    Effects(writes=Writes.UPDATES_FIRST, stays_in_block=True): "wgmma.mma_async",
    Effects(stays_in_block=True): "bra trap wgmma wmma",
}
_TABLE = {name: effects for effects, names in _ROWS.items() for name in names.split()}
_FAR_MODIFIERS = frozenset({"cluster", "volatile", "relaxed", "acquire", "mmio", "cv"})


@cache
def effects_of(opcode: str) -> Effects:
    root, *modifiers = parts = opcode.split(".")
    if "cc" in modifiers:
        return _CARRY
    starts = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    effects = next(filter(None, map(_TABLE.get, starts)), Effects())
    is_far = not _FAR_MODIFIERS.isdisjoint(modifiers) or (root == "ld" and "cg" in modifiers)
    return effects._replace(stays_in_block=False) if is_far else effects
