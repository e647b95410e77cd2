"""Which instructions synchronise threads, and which may run between the same two barriers."""

from typing import Literal

from nvshim import Function, Instruction, Value

Kind = Literal["block", "warp", "group", "arrive", "cluster arrive", "cluster wait"]
_WARP_OPERATIONS = ("shfl", "vote", "match", "redux")


def synchronisation(instruction: Instruction) -> Kind | None:
    """A "group" is some of a block's warps, at a named barrier."""
    names = instruction.ptx or [(instruction.callee or "").partition("llvm.nvvm.")[2]]
    for operation, *words in (each.split(".") for each in names):
        if "warp" in words or (operation in _WARP_OPERATIONS and "sync" in words):
            return "warp"
        if operation not in ("bar", "barrier"):
            continue
        if "cluster" in words:
            return "cluster wait" if "wait" in words else "cluster arrive"
        if "arrive" in words:
            return "arrive"
        has_count = "count" in words or (
            instruction.ptx and "red" not in words and _lists_count(instruction)
        )
        return "group" if has_count else "block"
    return None


def _lists_count(instruction: Instruction) -> bool:
    return "," in repr(instruction).partition('"')[2].partition("bar")[2].partition(";")[0]


def lanes(instruction: Instruction) -> Value | None:
    """Those that a warp's synchronisation names. Inline PTX may have them anywhere."""
    if instruction.ptx:
        return None
    return instruction.operands[-1 if "redux" in (instruction.callee or "") else 0]


def phases(function: Function) -> dict[Instruction, int]:
    """For each instruction, a bit for every barrier that may be the last before it."""
    flow, blocks = function.control_flow(), {block.label: block for block in function.blocks}
    calls = (each for each in function.instructions() if each.opcode == "call")
    barriers = [each for each in calls if synchronisation(each) == "block"]
    bits = {each: 2 << number for number, each in enumerate(barriers)}
    last = {each.block.label: bits[each] for each in barriers}
    entering = dict.fromkeys(flow.order, 0) | {flow.order[0]: 1}
    pending = [flow.order[0]]
    while pending:
        label = pending.pop()
        leaving = last.get(label, entering[label])
        for following in flow.successors[label]:
            if leaving & ~entering[following]:
                entering[following] |= leaving
                pending.append(following)
    found = {}
    for label, phase in entering.items():
        for each in blocks[label]:
            found[each] = phase = bits.get(each, phase)
    return found
