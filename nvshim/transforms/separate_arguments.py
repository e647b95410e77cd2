"""Tells a specialised body that its pointer arguments do not overlap, and tests that they do not.

    if (facts) { y[i] += x[i]; ... }    =>    if (facts && (x + 1024 <= y || y + 1024 <= x))
                                                  { y[i] += x[i]; ... }  // no aliasing

The facts fix the grid, the block and the sizes, and so how far an argument's accesses can reach.

Legal because the ranges cover every thread of the launch, and all threads make the same test. An
access whose range is not known is told nothing.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from nvshim.analysis.effects import REGISTER, has_constraints
from nvshim.analysis.intervals import Interval, Intervals, hull
from nvshim.analysis.pointers import Pointers
from nvshim.ir.builder import Builder
from nvshim.ir.model import Block, Function, Instruction, Value
from nvshim.transforms.specialize import APART, COARSEN, IS_APART, SecondBody
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils import scopes

_MOST_PAIRS = 32  # of arguments, each of which costs every thread a few instructions
_FARTHEST = 2**31  # bytes: a range that goes further is probably that of any 32-bit index

_Accesses = dict[Instruction, Interval]


@transform("separate-arguments", on=lambda function: APART in function.attributes)
def separate_arguments(kernel: Function, context: Context) -> None:
    sizes = [each.partition("=") for each in (kernel.attributes.get(APART) or "").split(",")]
    kernel.attributes.discard(APART)
    tests = [each for each in kernel.assembly() if has_constraints(each, IS_APART)]
    if not (body := SecondBody.of(kernel)) or not tests:
        context.missed(kernel, "it has no specialised body")
        return
    arrays = defaultdict[Value, _Accesses](dict)
    registers = {REGISTER + name: int(size) for name, _, size in sizes if size}
    own = set(body.instructions)
    for block in body.blocks:
        for argument, access, touched in _ranges(block, registers):
            if access in own:
                arrays[argument][access] = touched
    pointers = kernel.get(Pointers)
    pairs = [
        (one, other)
        for one, other in combinations(arrays, 2)
        if any(each.opcode == "store" for each in (*arrays[one], *arrays[other]))
        if not pointers.are_apart(next(iter(arrays[one])), next(iter(arrays[other])))
    ][:_MOST_PAIRS]
    build, holds = Builder(kernel.start, "apart"), "true"
    for one, other in pairs:
        first, second = (_ends(each, hull(*arrays[each].values()), build) for each in (one, other))
        orders = (
            build(f"icmp slt i64 {a[1]}, {b[0]}") for a, b in ((first, second), (second, first))
        )
        holds = build(f"and i1 {holds}, {build('or i1 ' + ', '.join(orders))}")
        scopes.separate(list(arrays[one]), arrays[other])
    for test in tests:
        kernel.replace_uses(test.name, holds)
        test.erase()
    if pairs:
        context.fired(body.mark, f"pairs of arguments that are tested not to overlap: {len(pairs)}")
        for parameter in kernel.parameters:
            parameter.attributes.discard("captures")  # their addresses are now compared
    else:
        context.missed(body.mark, "no two arguments that may overlap have known ranges")
    if COARSEN not in kernel.attributes:
        body.erase_marks()


def _ranges(
    block: Block, registers: dict[str, int]
) -> Iterator[tuple[Value, Instruction, Interval]]:
    """The plain accesses through one argument, and the bytes of it that each may touch."""
    kernel = block.function
    accesses = [each for each in block if each.opcode in ("load", "store") and not each.flags]
    arguments = {e.reference: e.value for e in kernel.parameters if "byval" not in e.attributes}
    intervals = Intervals(block, registers) if accesses else None
    for access in accesses:
        origin, *others = kernel.get(Pointers).origins(access.pointer.text) or {""}
        if intervals and origin in arguments and not others:
            low, high = intervals.of(access.pointer)
            if max(-low, high) < _FARTHEST - 1:
                yield arguments[origin], access, Interval(low, high + access.size - 1)


def _ends(argument: Value, touched: Interval, build: Builder) -> list[str]:
    address = build(f"ptrtoint {argument} to i64")
    return [build(f"add i64 {address}, {offset}") for offset in touched]
