"""Starts loads through `const __restrict__` before the barrier that they follow.

    bar.sync; load %in[0]; ... load %in[3]    =>    load %in[0]; ... load %in[3]; bar.sync

A thread then waits for memory and for its block at once. ptxas may do so for the loads that LLVM
prints as `ld.global.nc`, but leaves them late when registers are short.

Legal because the kernel only reads that memory and has waited for no other block, or the parameter
would not be `readonly`. Programs do pass one array as both input and output, and nvcc's build
often gets by, so the kernel must also have written no global memory by then.
"""

from collections.abc import Iterator

from nvshim.analysis.effects import Effect, effect, is_empty_assembly, is_plain_global
from nvshim.analysis.flow import Flow
from nvshim.analysis.pointers import Pointers, is_word
from nvshim.ir.model import Block, Function, Instruction
from nvshim.transforms.transform import Context, kernels, transform
from nvshim.transforms.utils.motion import lift
from nvshim.transforms.utils.opaque import CONSTRAINTS

_BARRIER = "llvm.nvvm.barrier.cta.sync.aligned.all"
_EXCHANGES = ("llvm.nvvm.bar", "llvm.nvvm.shfl.", "llvm.nvvm.vote.")
_FEWEST_LOADS = 4  # ptxas finds room for fewer itself
_MOST_BYTES = 96  # moved over one barrier, across which they all need registers


@transform("hoist-over-barriers", on=kernels)
def hoist_over_barriers(kernel: Function, context: Context) -> None:
    if not kernel.calls(_BARRIER) or not (pointers := kernel.get(Pointers)).read_only:
        return
    after_write = kernel.get(Flow).following(filter(_may_write, kernel.instructions()))
    for stretch in [each for block in kernel.blocks for each in _stretches(block)]:
        loads = [e for e in stretch if _is_one_word(e) and pointers.is_read_only(e.pointer.text)]
        if len(loads) < _FEWEST_LOADS:
            continue
        if stretch[0] in after_write:
            context.missed(stretch[0], "the kernel may have written global memory by this barrier")
        elif moved := _start_early(loads, stretch):
            context.fired(stretch[0], f"{moved} bytes are loaded before this barrier")


def _may_write(instruction: Instruction) -> bool:
    """To global memory. A barrier itself, or a shuffle, does not."""
    is_harmless = instruction.calls(_EXCHANGES) or is_empty_assembly(instruction)
    return effect(instruction) is Effect.WRITE and not is_harmless


def _stretches(block: Block) -> Iterator[list[Instruction]]:
    """From each barrier up to the next call that might wait, or end the thread."""
    stretch: list[Instruction] = []
    for each in block:
        if each is block.last or (each.opcode == "call" and effect(each)):
            if stretch:
                yield stretch
            stretch = [each] if each.callee == _BARRIER else []
        elif stretch:
            stretch.append(each)


def _is_one_word(load: Instruction) -> bool:
    """Whether it is a plain, aligned load from global memory into one whole register."""
    is_plain = load.opcode == "load" and is_plain_global(load)
    return is_plain and is_word(load.type) and 4 <= load.size <= load.alignment


def _start_early(loads: list[Instruction], stretch: list[Instruction]) -> int:
    barrier, moved = stretch[0], 0
    later = {each.result: each for each in stretch if each.result}
    for load in loads:
        kind, address, line = load.type, load.pointer, load.debug_location
        if moved + load.size <= _MOST_BYTES and lift(address.text, later, barrier):
            moved += load.size
            later.pop(load.name).move_before(barrier)
            # Without `.nc`, ptxas cannot move it back.
            ptx = f'"ld.global.b{kind.bits} $0, [$1];", "={CONSTRAINTS[kind.text]},l"'
            load.text = f"{load.result} = call {kind} asm sideeffect {ptx}({address})"
            load.attach("dbg", line)
    return moved
