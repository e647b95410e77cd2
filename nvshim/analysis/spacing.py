"""How near two lanes' addresses can be, where the step between lanes is not known."""

from collections.abc import Iterator
from math import gcd

from nvshim.analysis.affine import Affine
from nvshim.analysis.lanes import Lanes
from nvshim.ir.model import Block, Instruction, Value

_SUMS = (
    "add",
    "sub",
    "or",
    "sext",
    "zext",
    "trunc",
    "addrspacecast",
    "inttoptr",
    "ptrtoint",
    "freeze",
)
_MOST_TERMS = 64


def spacing(pointer: Value, block: Block) -> int:
    """A number of bytes that divides the distance between any two lanes, or 0 if there is none.

    Pointers that the lanes were given or have loaded count as those of whole objects, which are
    the same or apart.
    """
    function = block.function
    lanes, affine, definitions = function.get(Lanes), function.get(Affine), function.definitions()
    scales, pending, found = dict[str, int](), [(pointer, 1)], 0
    while pending:
        value, scale = pending.pop()
        if (scale := gcd(scale, known := scales.get(value.text, 0))) == known:
            continue
        if len(scales) > _MOST_TERMS:
            return 1
        scales[value.text] = scale
        source = definitions.get(value.text)
        if (step := lanes.step(value.text, block)) is not None:
            found = gcd(found, scale * step)
        elif source and (terms := [*_terms(source, affine)]):
            pending += [(term, scale * factor) for term, factor in terms]
        elif value.type.kind != "pointer":
            found = gcd(found, scale * affine.divisor(value))
    return found


def _terms(step: Instruction, affine: Affine) -> Iterator[tuple[Value, int]]:
    """The operands whose changes add up to its own, each with a divisor of its factor."""
    operands = step.operands
    if step.opcode in _SUMS:
        yield from ((each, 1) for each in operands)
    elif step.opcode in ("phi", "select") and step.type.kind == "pointer":
        yield from ((each, 1) for each in operands if each.type.kind == "pointer")
    elif step.opcode == "shl" and (count := operands[1].integer) is not None:
        yield operands[0], 1 << count % 64
    elif step.opcode == "mul":
        for term, factor in (operands, operands[::-1]):
            yield term, factor.integer or affine.divisor(factor)
    elif step.opcode == "getelementptr":
        yield operands[0], 1
        yield from ((index, scale) for index, scale, _ in affine.terms(step))
