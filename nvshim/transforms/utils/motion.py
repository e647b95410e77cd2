"""Moves a value's arithmetic up within a trace."""

from nvshim.analysis.effects import ARITHMETIC
from nvshim.ir.model import Instruction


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
            pending += instruction.references
    for name in [each for each in later if each in needed] if needed else ():
        later.pop(name).move_before(place)
    return True
