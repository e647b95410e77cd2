"""Moves loads from global memory up, so that a thread waits for them all at once.

ptxas orders instructions only between branches, and every division, square root and math
function has one. A load that follows them starts only when they are done.
Every value must have a name, since numbered ones cannot change their order.
"""

import re
from collections import Counter
from collections.abc import Iterator

from nvshim.ir import syntax
from nvshim.ir.model import Block, Function, Instruction
from nvshim.transforms import lockstep, restrict

_PRIVATE = ("ptr addrspace(3)", "ptr addrspace(4)", "ptr addrspace(5)", "ptr addrspace(101)")
# Short, and harmless wherever it runs.
ARITHMETIC = frozenset(
    {
        *("add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor", "zext", "sext", "trunc"),
        *("icmp", "select", "freeze", "getelementptr", "addrspacecast", "bitcast"),
        *("fcmp", "fadd", "fsub", "fmul", "fneg"),
    }
)
_PLAIN_ACCESS = re.compile(
    r'(?:%[-\w.]+ = load|store) (?!volatile|atomic)[^",]+, (ptr(?: addrspace\(\d+\))?) %[^"]*'
)
_BRANCHING_CALL = re.compile(r"@(__nv_|llvm\.sqrt\.|llvm\.nvvm\.(sqrt|rcp|div)\.r[nzmp])")
_MOST_BYTES = 64  # moved to one place, where they all need registers
_MOST_BLOCKS = 24  # between a branch and the block where its arms meet


def effect(instruction: Instruction) -> str | None:
    """On global memory: "read", None, or "write", which stands for everything else as well."""
    opcode = instruction.opcode
    if opcode in ("load", "store"):
        if plain := _PLAIN_ACCESS.fullmatch(instruction.text):  # most are, and decoding is slow
            pointer = plain[1]
        elif instruction.operation.flags:  # volatile or atomic
            return "write"
        else:
            pointer = instruction.operands[-1].type.text
        return None if pointer in _PRIVATE else "read" if opcode == "load" else "write"
    if opcode == "call":
        if lockstep.is_shared_mark(instruction) or restrict.is_escape(instruction):
            return None
        callee = instruction.block.function.module.functions.get(instruction.callee or "")
        attributes = callee.attributes if callee else instruction.call_attributes
        is_pure = attributes.get("memory") == "none" and "willreturn" in attributes
        return (
            None if is_pure and (callee or "sideeffect" not in instruction.call.target) else "write"
        )
    return "write" if opcode in ("atomicrmw", "cmpxchg", "fence", "va_arg") else None


def lift(name: str, later: dict[str, Instruction], place: Instruction) -> bool:
    """Move the arithmetic behind a value above `place`, if that is all it needs from `later`.

    `later` holds, in order, what is defined from `place` on. What moves is taken out of it.
    """
    needed, pending = set(), [name]
    while pending:
        if (instruction := later.get(name := pending.pop())) and name not in needed:
            if instruction.opcode not in ARITHMETIC or instruction is place:
                return False
            needed.add(name)
            pending += syntax.references(instruction.body)
    for name in [each for each in later if each in needed] if needed else ():
        move(later.pop(name), place)
    return True


def move(instruction: Instruction, place: Instruction) -> None:
    instruction.erase()
    instruction.block = place.block
    place.block.link(instruction, place.previous, place)


def hoist_loads(function: Function) -> bool:
    """Returns whether any moved."""
    if (function.body or "").count("ptr addrspace(1)") < 2:
        return False
    return sum(_hoist(trace, function) for trace in traces(function)) > 0


def _hoist(trace: list[tuple[Block, bool]], function: Function) -> int:
    place, moved, room = None, 0, 0
    later: dict[str, Instruction] = {}
    for block, always_runs in trace:
        for instruction in block:
            kind = effect(instruction)
            if kind == "write":
                place = None
            elif place is None:
                if always_runs and _hides_a_branch(instruction):
                    place, later, room = instruction, {}, _MOST_BYTES
            elif kind == "read" and always_runs and "ptr addrspace(1)" in instruction.text:
                room -= max(function.module.types.store_size(instruction.type), 4)
                if room < 0:
                    place = None
                elif lift(instruction.operands[0].text, later, place):
                    move(instruction, place)
                    moved += 1
                    continue
            if place and instruction.result:
                later[instruction.result] = instruction
    return moved


def _hides_a_branch(instruction: Instruction) -> bool:
    if instruction.opcode in ("sdiv", "udiv", "srem", "urem"):
        return " i64 " in instruction.text and instruction.operands[1].integer is None
    if instruction.opcode == "call":
        return bool(_BRANCHING_CALL.search(instruction.text))
    return instruction.opcode in ("fdiv", "br", "switch")


def traces(function: Function) -> Iterator[list[tuple[Block, bool]]]:
    """Chains of blocks that run together or not at all, with the arms of branches between them."""
    blocks = {block.label: block for block in function.blocks}
    ways_in = Counter(label for block in function.blocks for label in block.successors)
    seen = set()
    for block in function.blocks:
        trace = []
        while block not in seen:
            seen.add(block)
            trace.append((block, True))
            *arms, block = _until_arms_meet(block, blocks, ways_in) or [block]
            trace += [(arm, False) for arm in arms]
        yield trace


def _until_arms_meet(start: Block, blocks: dict[str, Block], ways_in: Counter[str]) -> list[Block]:
    """The blocks up to the first that all paths reach; none if one loops, leaves or comes in."""
    reached = Counter(start.successors)
    passed: list[Block] = []
    while len(passed) < _MOST_BLOCKS:
        label = next((each for each, ways in reached.items() if ways == ways_in[each]), None)
        if label is None:
            break
        passed.append(blocks[label])
        del reached[label]
        if not reached:
            return passed
        if not blocks[label].successors:
            break
        reached.update(blocks[label].successors)
    return []
