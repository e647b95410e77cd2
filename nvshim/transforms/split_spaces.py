"""Splits a load whose address is a choice between two memories.

    load (select %c, %shared, %global)    =>    if (%c) load %shared; else load %global

LLVM merges the arms of `near ? tile[j] : in[i]`. The one access is then generic, and its address
takes a dozen instructions.

Legal because each thread makes the one access that it made before, at the same point.
"""

from nvshim.analysis.spaces import Spaces
from nvshim.ir.debug import mark_synthetic
from nvshim.ir.model import Function, Instruction, Value
from nvshim.transforms.transform import Context, transform

_DEPTH = 4  # operations between the choice and the access
_STEPS = ("getelementptr", "zext", "sext")


@transform("split-spaces", on=lambda function: bool(function.find("select")))
def split_spaces(function: Function, context: Context) -> None:
    spaces, definitions = function.get(Spaces), dict(function.definitions())

    def choice_of(pointer: Value) -> Instruction | None:
        for _ in range(_DEPTH):
            if (made := definitions.get(pointer.text)) and made.opcode == "getelementptr":
                pointer = made.operands[0]
        if not made or made.opcode != "select":
            return None
        first, second = map(spaces.of, made.operands[1:])
        return made if first and second and first != second else None

    def in_arm(value: Value, test: Value, arm: int, end: Instruction, depth: int = 0) -> str:
        """The value where the test's outcome is known."""
        if (made := definitions.get(value.text)) and made.opcode == "select":
            return made.operands[arm].text if made.operands[0] == test else value.text
        if not made or made.opcode not in _STEPS or depth > _DEPTH:
            return value.text
        known = {e.text: in_arm(e, test, arm, end, depth + 1) for e in made.operands if e.is_local}
        return _copy(made, known, end)

    loads = [each for each in function.find("load") if not each.flags]
    for load, choice in [(each, found) for each in loads if (found := choice_of(each.pointer))]:
        context.fired(load, "each memory gets a load of its own")
        test = choice.operands[0]
        branch, end = function.branch_before(load, test.text)
        mark_synthetic(branch)
        ways = []
        for arm, each in enumerate((end, function.add_else(branch)), 1):
            copy = _copy(load, {load.pointer.text: in_arm(load.pointer, test, arm, each)}, each)
            ways.append(f"[ {copy}, {each.block.label} ]")
        load.text = f"{load.name} = phi {load.type} {', '.join(ways)}"


def _copy(step: Instruction, operands: dict[str, str], place: Instruction) -> str:
    name = step.function.fresh_name("arm")
    place.insert_before(step.renamed({**operands, step.name: name}))
    return name
