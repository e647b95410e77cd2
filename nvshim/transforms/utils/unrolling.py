"""What a loop weighs, and the metadata that steers LLVM's unroller."""

from collections.abc import Sequence

from nvshim.analysis import inline_ptx
from nvshim.analysis.effects import ATOMICS, DIVISIONS, ROUNDED_INTRINSICS
from nvshim.analysis.loops import Loop
from nvshim.ir.model import Block, Instruction
from nvshim.ir.types import AddressSpace

UNROLL = "llvm.loop.unroll."
# LLVM reads any number but 0 as true, which tells our pause from the user's `#pragma unroll 1`.
PAUSE = '!{!"llvm.loop.unroll.disable", i32 2}'
RESUMED = '!{!"nvshim.loop.rolled"}'
STOP = '!{!"llvm.loop.unroll.disable"}'
WRITES = ("store", *ATOMICS)
FIRST_COUNT = 4  # a larger first step would leave short loops to the remainder

_FREE = frozenset({"phi", "bitcast", "addrspacecast", "freeze", "extractvalue", "insertvalue"})
_ROUNDED_PTX = ("sqrt.rn.", "div.rn.", "rcp.rn.")
_LONG_BRANCHING = 96  # weight, beside which a loop's counter and branch cost little
_MOST_WORDS = 32  # loaded in one round of an unrolled loop: each needs a register
_SHORT_LOOP = 8  # rounds that a nested loop is likely to make
_STORING_LOOP = 16  # rounds, each of which holds registers until its store
_PAIRS = 2  # of a load and a store in one round, whose addresses speculate-loads must compare


def _properties(latch: Block) -> dict[str, str]:
    """The name of each node in its `llvm.loop` list, by reference."""
    metadata, node = latch.function.module.metadata, latch.terminator.metadata.get("llvm.loop")
    items = metadata[node].items[1:] if node else ()
    return {item: metadata[item].name for item in items if item in metadata}


def has_hint(loop: Loop, prefix: str = "") -> bool:
    return any(name.startswith(UNROLL + prefix) for name in _properties(loop.latches[0]).values())


def set_hints(latches: Sequence[Block], *hints: str, replacing: str = "nvshim.") -> None:
    """Drop the loop's properties whose names start so, and add others."""
    metadata = latches[0].function.module.metadata
    kept = [
        item for item, name in _properties(latches[0]).items() if not name.startswith(replacing)
    ]
    node = metadata.add_loop(*kept, *map(metadata.add, hints))
    for latch in latches:
        latch.terminator.attach("llvm.loop", node)


def pause(loop: Loop) -> bool:
    """Keeps the unroller away until `resume-unrolling`, unless a pragma says otherwise."""
    if is_free := not has_hint(loop):
        set_hints(loop.latches, PAUSE)
    return is_free


def why_heavy(loop: Loop, weight: int, limit: int) -> str | None:
    """Why partial unrolling would gain nothing in an innermost loop."""
    body = list(loop.instructions())
    if weight > limit:
        return f"the loop has about {weight} instructions, over {limit}"
    # With no loads to start early its copies cannot overlap.
    is_long = len(loop.blocks) > 1 and weight > _LONG_BRANCHING
    if is_long and not any(each.opcode == "load" for each in body):
        return "the loop is long, branches, and loads nothing"
    # LLVM makes a loop of one of two recursive calls.
    if any(each.callee == loop.header.function.name for each in body):
        return "copies of its recursive call would enlarge every frame"
    return None


def too_much(growth: int, limit: int) -> str:
    return f"the function's loops would add about {growth} instructions, over {limit}"


def global_loads(loop: Loop) -> list[Instruction]:
    """Those that could overlap with the next round's, if need be by passing a few stores."""
    if len(loop.blocks) > 1:
        return []
    accesses = [
        each
        for each in loop.header
        if each.opcode in ("load", *WRITES)
        and each.pointer.type.address_space != AddressSpace.SHARED
    ]
    loads = [each for each in accesses if each.opcode == "load"]
    is_blocked = any(each.opcode in ATOMICS for each in accesses)
    is_blocked |= len(loads) * (len(accesses) - len(loads)) > _PAIRS
    return [] if is_blocked and not is_restricted(loop.header) else loads


def is_restricted(body: Block) -> bool:
    """Whether some of its accesses are known to be apart."""
    by_parameter = any("noalias" in each.attributes for each in body.function.parameters)
    return by_parameter or any(each.attachment("noalias") for each in body if each.metadata)


def words(loads: list[Instruction]) -> int:
    return sum(-(-each.size // 4) for each in loads)


def second_count(loop: Loop, affordable: int) -> int:
    """By how much to unroll again. A nested loop is usually short, and not worth registers."""
    loads, stores = global_loads(loop), any(each.opcode in WRITES for each in loop.instructions())
    if len(loop.blocks) > 1 or (stores and (loop.is_nested or not loads)):
        return 1
    if loop.is_nested and loads and all(each.type.text == "i8" for each in loads):
        return 1  # words and keys are shorter still
    rounds = min(affordable, _MOST_WORDS // max(words(loads), 1))
    if loop.is_nested or not loads:
        rounds = min(rounds, _SHORT_LOOP)
    if stores:
        rounds = min(rounds, _STORING_LOOP)
    return max(count for count in (1, 2, 4, 8) if count <= max(rounds // FIRST_COUNT, 1))


def weight(loop: Loop) -> int:
    """About how many machine instructions ptxas makes of one round."""
    return max(sum(map(_weight, loop.instructions())), 1)


def _weight(instruction: Instruction) -> int:
    opcode, assembly = instruction.opcode, instruction.assembly
    if opcode in _FREE or (assembly and not assembly.template):
        return 0
    ptx = inline_ptx.opcodes(assembly.template) if assembly else ()
    is_rounded = instruction.calls(ROUNDED_INTRINSICS) or any(
        each.startswith(_ROUNDED_PTX) for each in ptx
    )
    if opcode == "fdiv" or is_rounded:
        return 20 if instruction.type.text == "double" else 10
    if opcode in DIVISIONS and instruction.operands[1].integer is None:
        return 60 if instruction.type.text == "i64" else 20
    return 1 if opcode != "call" or assembly or instruction.calls("llvm.") else 40
