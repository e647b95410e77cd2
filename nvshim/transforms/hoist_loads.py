"""Moves global loads above divisions, math functions and branches that rejoin.

    %r = fdiv %a, %b; %c = load %p    =>    %c = load %p; %r = fdiv %a, %b

ptxas orders instructions only between branches, and every division, square root and math
function has one. A load that follows them would start only when they are done.

Legal because the load would have run anyway, and it passes no write to global memory and no
synchronisation point.
"""

from nvshim.analysis.effects import DIVISIONS, ROUNDED_INTRINSICS, Effect, effect, is_plain_global
from nvshim.analysis.traces import Trace, traces
from nvshim.ir.model import Function, Instruction
from nvshim.ir.types import AddressSpace
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils import libdevice
from nvshim.transforms.utils.motion import lift

_MOST_BYTES = 64  # moved to one place, where they all need registers


@transform("hoist-loads")
def hoist_loads(function: Function, context: Context) -> None:
    if function.uses_space(AddressSpace.GLOBAL):
        for trace in function.get(traces):
            _hoist(trace, context)


# Before math is inlined, when one call still stands for all its branches.
hoist_loads_over_math = transform(
    hoist_loads.name, on=lambda f: libdevice.is_not_math(f) and bool(f.calls(libdevice.PREFIX))
)(hoist_loads.rewrite)


def _hoist(trace: Trace, context: Context) -> None:
    place, room = None, 0
    later: dict[str, Instruction] = {}
    for block, always_runs in trace:
        for instruction in block:
            if effect(instruction) is Effect.WRITE:
                place = None
            elif place is None:
                if always_runs and _hides_a_branch(instruction):
                    place, later, room = instruction, {}, _MOST_BYTES
            elif always_runs and is_plain_global(instruction):
                if (room := room - max(instruction.size, 4)) < 0:
                    context.missed(instruction, f"{_MOST_BYTES} bytes start early already")
                    place = None
                elif lift(instruction.pointer.text, later, place):
                    context.fired(instruction, "a load starts above a branch or slow arithmetic")
                    instruction.move_before(place)
                    continue
            if place and instruction.result:
                later[instruction.result] = instruction


def _hides_a_branch(instruction: Instruction) -> bool:
    if instruction.opcode in DIVISIONS:
        return instruction.type.text == "i64" and instruction.operands[1].integer is None
    is_slow_call = instruction.calls((libdevice.PREFIX, *ROUNDED_INTRINSICS))
    return is_slow_call or instruction.opcode in ("fdiv", "br", "switch")
