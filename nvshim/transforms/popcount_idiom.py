"""Gives `for (c = 0; v; c++) v &= v - 1` a trip count, from which LLVM makes one `popc`.

    do v &= v - 1; while (v);    =>    n = max(popcount(v), 1); do v &= v - 1; while (--n);

nvcc recognises such a loop, and LLVM does not for NVPTX.

Legal because each iteration clears one bit, so both tests end the loop at the same iteration.
"""

from nvshim.analysis.loops import Loop, loops
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Value
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.libdevice import is_not_math


@transform("popcount-idiom", on=is_not_math)
def popcount_idiom(function: Function, context: Context) -> None:
    for loop in function.get(loops) if function.find("phi") and function.find("and") else ():
        if loop.latches == (loop.header,) and _count_iterations(loop):
            context.fired(loop.place, "the loop runs once for each set bit")


def _count_iterations(loop: Loop) -> bool:
    block, branch = loop.header, loop.header.terminator
    inside = {each.result: each for each in block}
    test = (
        inside.get(branch.operands[0].text) if branch.opcode == "br" and branch.operands else None
    )
    if test is None or test.opcode != "icmp" or test.operands[1].integer != 0:
        return False
    stays_while_nonzero = "ne" if branch.successors[0] == block.label else "eq"
    value = _loses_lowest_bit(inside.get(test.operands[0].text), inside)
    if not value or test.predicate != stays_while_nonzero or value.type.text not in ("i32", "i64"):
        return False
    start, entry = next(pair for pair in value.incoming if pair[1] != block.label)
    kind, build = value.type, Builder(loop.entries[0].terminator, "iterations")
    bits = build.call(f"llvm.ctpop.{kind}", kind, start)
    # The test is at the bottom, so the body runs once even for zero.
    count = build.call(f"llvm.umax.{kind}", kind, bits, Value(kind, "1")).text
    name = block.function.fresh_name("iterations")
    value.insert_before(f"{name} = phi {kind} [ {count}, {entry} ], [ {name}.left, {block.label} ]")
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
