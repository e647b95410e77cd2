"""One array indexed as two types, as in `p[i]` beside `((float4 *)p)[i]`."""

from collections import defaultdict

from nvshim.analysis.pointers import Pointers
from nvshim.backend.workarounds import disguises
from nvshim.ir.model import Function, Instruction, Type


def hide_other_views(function: Function) -> bool:
    """For LoadStoreVectorizer, which compares two extended indices and forgets their strides."""
    if not function.find("sext", "zext"):
        return False
    definitions, start = function.definitions(), function.get(Pointers).without_offsets
    suspects: dict[Instruction, None] = {}
    for block in function.blocks:
        views = defaultdict[str, dict[Type, list[Instruction]]](dict)
        for access in (each for each in block if each.opcode in ("load", "store")):
            step = definitions.get(start(access.pointer.text))
            if step and step.opcode == "getelementptr":
                views[start(step.operands[0].text)].setdefault(step.named_type, []).append(step)
        for by_type in views.values():
            # The commonest type stays as it is.
            for steps in sorted(by_type.values(), key=len)[:-1]:
                suspects |= dict.fromkeys(steps)
    for step in suspects:
        disguises.hide_operand(step, len(step.operands) - 1)
    return bool(suspects)
