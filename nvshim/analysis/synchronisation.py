"""Synchronisation points: where other threads may read and write all shared and global memory.

LLVM takes a barrier, a fence and an unknown call for such a point. A relaxed atomic or a volatile
access it does not, so the front ends put a compiler barrier beside each.
"""

from collections.abc import Callable
from functools import cache

from nvshim.analysis import inline_ptx
from nvshim.analysis.effects import ATOMICS
from nvshim.analysis.flow import Flow
from nvshim.analysis.spaces import Spaces
from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Function, Instruction, Module
from nvshim.ir.types import AddressSpace

_WITHIN_BLOCK = (AddressSpace.SHARED, AddressSpace.LOCAL, AddressSpace.PARAM)
_SYSTEM_CALLS = frozenset({"vprintf", "__assertfail"})
_WAITING_INTRINSICS = tuple(
    f"llvm.nvvm.{name}"
    for name in (
        *("membar.gl", "membar.sys", "fence", "barrier.cluster"),
        *("mbarrier", "griddepcontrol", "atomic", "nanosleep"),
    )
)


def is_ordered_access(instruction: Instruction) -> bool:
    """Whether it is atomic or volatile."""
    if instruction.opcode in ("load", "store"):
        return bool(instruction.flags)
    return instruction.opcode in ATOMICS


def ordered_accesses(function: Function) -> list[Instruction]:
    return list(filter(is_ordered_access, function.find("load", "store", *ATOMICS)))


def is_point(instruction: Instruction) -> bool:
    """Whether it is a point itself. A call of a defined function may hold one too."""
    if instruction.opcode != "call":
        return instruction.opcode == "fence"
    callee = instruction.called
    if callee and not callee.is_declaration:
        return False
    memory = (callee.attributes if callee else instruction.call_attributes).get("memory")
    return memory is None or memory.partition(",")[0] in ("read", "write", "readwrite")


def has_point(function: Function) -> bool:
    return any(map(is_point, function.find("call", "fence")))


def waits(function: Function) -> list[Instruction]:
    """Where the thread may learn that another block, or the host, has written something."""
    spaces = function.get(Spaces)
    candidates = function.find("load", "call", "fence", *ATOMICS)
    return [each for each in candidates if _may_wait(each, spaces)]


def _may_wait(instruction: Instruction, spaces: Spaces) -> bool:
    if is_ordered_access(instruction):
        return bool(instruction.users) and spaces.of(instruction.pointer) not in _WITHIN_BLOCK
    if not is_point(instruction) or instruction.callee in _SYSTEM_CALLS:
        return False
    if instruction.opcode == "fence":
        return 'syncscope("block")' not in instruction.flags
    if instruction.calls("llvm."):
        return instruction.calls(_WAITING_INTRINSICS)
    return not inline_ptx.always(instruction, lambda effects: effects.stays_in_block)


class Callees:
    """Tells which functions hold an instruction of some kind, themselves or in what they call."""

    def __init__(self, module: Module, holds: Callable[[Function], object]) -> None:
        self._graph = CallGraph(module)
        self._own = cache(lambda name: bool(holds(module.functions[name])))

    def reach_one(self, name: str | None) -> bool:
        return name in self._graph.callees and any(map(self._own, self._graph.reach([name])))


class Waits:
    def __init__(self, module: Module) -> None:
        self._callees = Callees(module, lambda function: function.get(waits))

    def following(self, function: Function) -> set[Instruction]:
        """All that can run after a wait, in the function or in what it calls."""
        calls = [each for each in function.find("call") if self._callees.reach_one(each.callee)]
        found = function.get(waits) + calls
        return function.get(Flow).following(found) if found else set()
