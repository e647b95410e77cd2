"""Registers that an instruction still uses after the thread has moved on.

To LLVM an assembly statement is over when it returns. It could read an accumulator before the wait
that completes it, or set one after the fence that should follow. So such registers are made
operands of that wait and that fence.
"""

from collections.abc import Callable, Iterable, Iterator

from nvshim.formats.ptx.operands import Integer
from nvshim.frontend.lifter.flow import Block, Flow, Step
from nvshim.frontend.lifter.operands import Bundle, Register, registers
from nvshim.support.graph import inverted

Pins = dict[Step, dict[Register, None]]

_COMPLETED_BY = {"wgmma.mma_async": "wgmma.wait_group", "tcgen05.ld": "tcgen05.wait::ld"}


def pinned_registers(flow: Flow) -> Pins:
    relevant = {
        block: [step for step in block.steps if step.opcode.startswith(("wgmma.", "tcgen05."))]
        for block in flow.blocks
    }
    pins: Pins = {}
    if not any(relevant.values()):
        return pins
    predecessors = inverted({block: block.successors for block in flow.blocks})
    for start, wait in _COMPLETED_BY.items():
        for step, in_flight in _reaching(relevant, lambda block: block.successors, start, wait):
            pins[step] = _vector_registers(each.operands[:1] for each in in_flight)
    backwards = {block: steps[::-1] for block, steps in reversed(relevant.items())}
    for step, coming in _reaching(backwards, predecessors.__getitem__, "wgmma.mma", "wgmma.fence"):
        pins[step] = _vector_registers(each.operands for each in coming)
    return pins


def _vector_registers(operand_lists: Iterable[tuple[object, ...]]) -> dict[Register, None]:
    vectors = (each for operands in operand_lists for each in operands if isinstance(each, Bundle))
    return dict.fromkeys(register for vector in vectors for register in registers(vector))


def _reaching(
    steps: dict[Block, list[Step]], onward: Callable[[Block], list[Block]], start: str, end: str
) -> Iterator[tuple[Step, list[Step]]]:
    """Each `end` instruction, with the `start` instructions that may be open when it is reached."""
    open_at: dict[Block, frozenset[Step]] = dict.fromkeys(steps, frozenset())
    found: dict[Step, frozenset[Step]] = {}
    pending = list(reversed(steps))
    while pending:
        block = pending.pop()
        current = open_at[block]
        for step in steps[block]:
            if step.opcode.startswith(start):
                current |= {step}
            elif step.opcode.startswith(end):
                found[step] = current
                if not step.guard and step.operands in ((), (Integer(0),)):
                    current = frozenset()
        for other in onward(block):
            if not current <= open_at[other]:
                open_at[other] |= current
                pending.append(other)
    for step, started in found.items():
        yield step, sorted(started, key=lambda each: each.line)
