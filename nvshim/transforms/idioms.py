"""Loops that are one instruction on a GPU, which nvcc recognises and LLVM does not for NVPTX."""

import re

from nvshim.ir.model import Block, Function, Instruction

_LOWEST_BIT = re.compile(r", -1\b.*\n(?:.*\n){0,3}.* = and ")


def count_set_bits(function: Function) -> bool:
    """Give `for (c = 0; v; c++) v &= v - 1` a trip count, from which LLVM does the rest."""
    if not _LOWEST_BIT.search(function.body or ""):
        return False
    loops = [block for block in function.blocks if block.label in block.successors]
    return bool([block for block in loops if _count_rounds(block)])


def _count_rounds(loop: Block) -> bool:
    inside = {each.result: each for each in loop}
    branch = loop.last
    if branch is None or branch.opcode != "br" or not branch.operands:
        return False
    test = inside.get(branch.operands[0].text)
    if test is None or test.opcode != "icmp" or test.operands[1].integer != 0:
        return False
    stays_while_nonzero = "ne" if branch.successors[0] == loop.label else "eq"
    value = _loses_lowest_bit(inside.get(test.operands[0].text), inside)
    if value is None or test.operation.flags[-1] != stays_while_nonzero:
        return False
    start, entry = next(pair for pair in value.incoming if pair[1] != loop.label)
    function, kind = loop.function, value.type
    before = next(block.last for block in function.blocks if block.label == entry)
    if before is None or kind.text not in ("i32", "i64"):
        return False
    name = function.fresh_name("rounds")
    population = function.module.declare(f"llvm.ctpop.{kind}", kind, [kind])
    maximum = function.module.declare(f"llvm.umax.{kind}", kind, [kind, kind])
    before.insert_before(f"{name}.bits = call {kind} {population.reference}({start})")
    # The test is at the bottom, so the body runs once even for zero.
    before.insert_before(
        f"{name}.all = call {kind} {maximum.reference}({kind} {name}.bits, {kind} 1)"
    )
    value.insert_before(
        f"{name} = phi {kind} [ {name}.all, {entry} ], [ {name}.left, {loop.label} ]"
    )
    test.insert_before(f"{name}.left = sub {kind} {name}, 1")
    test.body = f"icmp {stays_while_nonzero} {kind} {name}.left, 0"
    return True


def _loses_lowest_bit(
    cleared: Instruction | None, inside: dict[str | None, Instruction]
) -> Instruction | None:
    """The phi `v`, if `cleared` is `(v - 1) & v` and becomes the next `v`."""
    if cleared is None or cleared.opcode != "and":
        return None
    operands = {each.opcode: each for v in cleared.operands if (each := inside.get(v.text))}
    value, less = operands.get("phi"), operands.get("add")
    if value is None or less is None or [v.text for v in less.operands] != [value.result, "-1"]:
        return None
    carried = [each.text for each, label in value.incoming if label == value.block.label]
    return value if carried == [cleared.result] and len(value.incoming) == 2 else None
