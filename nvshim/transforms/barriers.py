"""Starts loads of read-only memory before the barrier that they follow.

A thread then waits for memory and for its block at once. ptxas may do so for the loads that LLVM
prints as `ld.global.nc`, but leaves them late when registers are short.
Every value must have a name.
"""

from collections.abc import Iterator

from nvshim.analysis import synchronisation
from nvshim.ir.flow import following
from nvshim.ir.model import Block, Function, Instruction
from nvshim.transforms import motion
from nvshim.transforms.addresses import GLOBAL, SIZES, origins

_BARRIER = "llvm.nvvm.barrier.cta.sync.aligned.all"
_EXCHANGES = ("llvm.nvvm.bar", "llvm.nvvm.shfl.", "llvm.nvvm.vote.")
_FEWEST_LOADS = 4  # ptxas finds room for fewer itself
_MOST_BYTES = 96  # moved over one barrier, across which they all need registers
_CONSTRAINTS = {"float": "f", "i32": "r", "double": "d", "i64": "l"}


def pass_barriers(kernel: Function) -> bool:
    """Returns whether any did."""
    read_only = {
        each.reference
        for each in kernel.parameters
        if "noalias" in each.attributes and "readonly" in each.attributes
    }
    if not read_only or _BARRIER not in (kernel.body or ""):
        return False
    definitions, changed = kernel.definitions(), False
    # Programs do pass one array as both input and output, and nvcc's build often gets by.
    after_write = following(filter(_may_write, kernel.instructions()))
    stretches = (each for block in kernel.blocks for each in _stretches(block))
    for stretch in [each for each in stretches if each[0] not in after_write]:
        loads = [
            each
            for each in filter(_is_one_word, stretch)
            if origins(each.operands[0].text, definitions) <= read_only
        ]
        if len(loads) >= _FEWEST_LOADS:
            changed |= _start_early(loads, stretch)
    return changed


def _may_write(instruction: Instruction) -> bool:
    """To global memory. A barrier itself, or a shuffle, does not."""
    is_exchange = (instruction.callee or "").startswith(_EXCHANGES)
    is_code = not synchronisation.is_empty_assembly(instruction)
    return motion.effect(instruction) == "write" and is_code and not is_exchange


def _stretches(block: Block) -> Iterator[list[Instruction]]:
    """From each barrier up to the next call that might wait, or end the thread."""
    stretch: list[Instruction] = []
    for each in block:
        if each is block.last or (each.opcode == "call" and motion.effect(each)):
            if stretch:
                yield stretch
            stretch = [each] if each.callee == _BARRIER else []
        elif stretch:
            stretch.append(each)


def _is_one_word(load: Instruction) -> bool:
    """Whether it is a plain, aligned load from global memory into one register."""
    if load.opcode != "load" or load.operation.flags or load.operands[0].type.text != GLOBAL:
        return False
    kind, alignment = load.type.text, load.body.rpartition(", align ")[2]
    return kind in _CONSTRAINTS and int(alignment) >= SIZES[kind]


def _start_early(loads: list[Instruction], stretch: list[Instruction]) -> bool:
    barrier, room = stretch[0], _MOST_BYTES
    later = {each.result: each for each in stretch if each.result}
    for load in loads:
        kind, address = load.type.text, load.operands[0]
        if room >= SIZES[kind] and motion.lift(address.text, later, barrier):
            room -= SIZES[kind]
            motion.move(later.pop(load.value.text), barrier)
            # Without `.nc`, ptxas cannot move it back.
            ptx = f'"ld.global.b{8 * SIZES[kind]} $0, [$1];", "={_CONSTRAINTS[kind]},l"'
            location = load.debug_location
            load.text = f"{load.result} = call {kind} asm sideeffect {ptx}({address})"
            load.attach("dbg", location)
    return room < _MOST_BYTES
