"""Synchronisation points: where other threads may read and write all shared and global memory.

LLVM takes a barrier, a fence and an unknown call for such a point. A relaxed atomic or a volatile
access it does not, so the front ends put a compiler barrier beside each.
"""

import re
from collections.abc import Callable

from nvshim.analysis import inline_ptx
from nvshim.analysis.pointers import PointerSpaces
from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Function, Instruction, Module, Value
from nvshim.ir.types import AddressSpace

_ORDERED_FLAGS = frozenset({"volatile", "atomic"})
_WITHIN_BLOCK = (AddressSpace.SHARED, AddressSpace.LOCAL, AddressSpace.PARAM)
_SYSTEM_CALLS = frozenset({"vprintf", "__assertfail"})
_WAITING_INTRINSIC = re.compile(
    r"llvm\.nvvm\.(membar\.(?!cta)|fence|barrier\.cluster|mbarrier|griddepcontrol|atomic|nanosleep)"
)
# PTX by which a thread learns nothing of what another block has done since the launch.
_LOCAL_PTX = re.compile(
    r"(?!.*\.(?:cluster|volatile|relaxed|acquire|mmio|cv))"
    r"(?:ld(?!.*\.cg)|ldu|ldmatrix|st|stmatrix|red|cp|prefetch|tex|tld4|bar|barrier|membar\.cta"
    r"|shfl|vote|match|redux|activemask|elect|mma|wmma|wgmma|movmatrix|addc|subc|madc|trap|bra"
    r"|mapa|createpolicy)(?:\.|$)"
)


def is_empty_assembly(instruction: Instruction) -> bool:
    """Such a statement only holds LLVM back, so it may be copied, and it costs nothing."""
    if instruction.opcode != "call" or '"", "' not in instruction.text:
        return False
    assembly = instruction.call.assembly
    return assembly is not None and not assembly[0]


def is_ordered_access(instruction: Instruction) -> bool:
    """Whether it is atomic or volatile."""
    if instruction.opcode in ("load", "store"):
        return instruction.body.split(" ", 2)[1] in _ORDERED_FLAGS
    return instruction.opcode in ("atomicrmw", "cmpxchg")


def pointer_of(access: Instruction) -> Value:
    return access.operands[access.opcode == "store"]


def is_point(instruction: Instruction) -> bool:
    """Whether it is a point itself. A call of a defined function may hold one too."""
    if instruction.opcode != "call":
        return instruction.opcode == "fence"
    callee = instruction.block.function.module.functions.get(instruction.callee or "")
    if callee and not callee.is_declaration:
        return False
    memory = (callee.attributes if callee else instruction.call_attributes).get("memory")
    return memory is None or memory.partition(",")[0] in ("read", "write", "readwrite")


def may_wait(instruction: Instruction, spaces: PointerSpaces) -> bool:
    """Whether the thread may learn here that another block, or the host, has written something."""
    function = instruction.block.function
    if is_ordered_access(instruction):
        is_read = bool(instruction.result and function.users(instruction.result))
        return is_read and spaces.of(pointer_of(instruction)) not in _WITHIN_BLOCK
    if not is_point(instruction) or instruction.callee in _SYSTEM_CALLS:
        return False
    if instruction.opcode == "fence":
        return 'syncscope("block")' not in instruction.text
    if (instruction.callee or "").startswith("llvm."):
        return bool(_WAITING_INTRINSIC.match(instruction.callee or ""))
    assembly = instruction.call.assembly
    return not (assembly and _stays_in_block(assembly[0]))


def _stays_in_block(template: str) -> bool:
    return inline_ptx.parse(template) is not None and all(
        _LOCAL_PTX.match(opcode) or opcode.partition(".")[0] in inline_ptx.ARITHMETIC
        for opcode in inline_ptx.opcodes(template)
    )


class Callees:
    """Tells which functions hold an instruction of some kind, themselves or in what they call."""

    def __init__(self, module: Module, holds: Callable[[Function], bool]) -> None:
        self._module, self._graph, self._holds = module, CallGraph(module), holds
        self._known: dict[str, bool] = {}

    def reach_one(self, name: str | None) -> bool:
        return name in self._graph.callees and any(map(self._own, self._graph.reach([name])))

    def _own(self, name: str) -> bool:
        if name not in self._known:
            self._known[name] = self._holds(self._module.functions[name])
        return self._known[name]
