"""The loops of a PTX function: each lies between a label and a branch back to it."""

from nvshim.formats import ptx
from nvshim.formats.ptx.operands import Name
from nvshim.formats.ptx.statements import Instruction, Label


def body_and_loops(function: ptx.Function) -> tuple[list[Instruction], list[slice]]:
    body: list[Instruction] = []
    starts, loops = dict[str, int](), []
    for each in function.statements():
        if isinstance(each, Label):
            starts[each.name] = len(body)
        elif isinstance(each, Instruction):
            body.append(each)
            match each.opcode.partition(".")[0], each.operands:
                case "bra", (Name(label), *_) if label in starts:
                    loops.append(slice(starts[label], len(body)))
    return body, loops
