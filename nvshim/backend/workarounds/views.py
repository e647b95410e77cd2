"""One array indexed as two types, as in `p[i]` beside `((float4 *)p)[i]`."""

import re
from collections import defaultdict
from collections.abc import Mapping

from nvshim.backend.workarounds import disguises
from nvshim.ir.model import Function, Instruction

_EXTENSION = re.compile(r"= [sz]ext ")


def hide_other_views(function: Function) -> bool:
    """For LoadStoreVectorizer, which compares two extended indices and forgets their strides."""
    if not _EXTENSION.search(function.body or ""):
        return False
    definitions = function.definitions()
    suspects: dict[Instruction, None] = {}
    for block in function.blocks:
        views = defaultdict[str, dict[str, list[Instruction]]](dict)
        for access in (each for each in block if each.opcode in ("load", "store")):
            if step := _indexing(access.operands[-1].text, definitions):
                array = _start(step.operands[0].text, definitions)
                views[array].setdefault(str(step.operation.named_type), []).append(step)
        for by_type in views.values():
            # The commonest type stays as it is.
            for steps in sorted(by_type.values(), key=len)[:-1]:
                suspects |= dict.fromkeys(steps)
    for step in suspects:
        disguises.hide_operand(step, len(step.operands) - 1)
    return bool(suspects)


def _start(pointer: str, definitions: Mapping[str, Instruction]) -> str:
    """The pointer without its casts and constant offsets."""
    while (step := definitions.get(pointer)) and step.opcode in ("getelementptr", "addrspacecast"):
        if any(index.text[0] == "%" for index in step.operands[1:]):
            break
        pointer = step.operands[0].text
    return pointer


def _indexing(pointer: str, definitions: Mapping[str, Instruction]) -> Instruction | None:
    step = definitions.get(_start(pointer, definitions))
    return step if step and step.opcode == "getelementptr" else None
