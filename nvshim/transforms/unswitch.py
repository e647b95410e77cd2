"""Moves tests of a kernel's parameters out of innermost loops, with a copy for each outcome.

    for (...) { if (flag) a; else b; }    =>    if (flag) for (...) a; else for (...) b;

LLVM does not on a GPU, since threads that disagree would run the copies one after the other. The
copies are left with their dead arms, and their results in memory, for LLVM to tidy.

Legal because all threads of a block agree on these tests, and so run the same copy. A loop in
which threads might meet, or that has inline PTX, is not copied.
"""

from collections import Counter
from collections.abc import Sequence

from nvshim.analysis.effects import effect, is_empty_assembly
from nvshim.analysis.loops import Loop, loops
from nvshim.analysis.uniformity import Uniformity
from nvshim.ir.debug import mark_synthetic
from nvshim.ir.model import Block, Function, Instruction
from nvshim.ir.types import I1
from nvshim.transforms.transform import Context, kernels, transform
from nvshim.transforms.utils.cloning import clone_blocks, pass_results_in_memory

_MOST_TESTS = 3  # for one loop: each doubles its code
_LARGEST_LOOP = 256  # instructions, beside which a test costs little
_MOST_COPIED = 3200  # instructions in one kernel, many of which then die: bounds compile time
_BRANCH = 4  # costs as much as this many selects


@transform("unswitch", on=kernels)
def unswitch(kernel: Function, context: Context) -> None:
    if not kernel.find("phi"):
        return
    uniform, room = kernel.get(Uniformity), _MOST_COPIED
    for loop in [each for each in kernel.get(loops) if each.is_innermost]:
        body = list(loop.instructions())
        most = min(_MOST_TESTS, (room // len(body)).bit_length() - 1)
        if not (tests := _tests(body, uniform)):
            continue
        if most <= 0 or len(body) > _LARGEST_LOOP:
            context.missed(loop.place, f"a loop of {len(body)} instructions is too long to copy")
        elif any(map(_must_stay_single, body)):
            context.missed(loop.place, "the loop has a barrier, a call or inline PTX")
        elif entry := _only_entry(loop):
            tests = tests[:most]
            context.fired(loop.place, f"the loop has {2 ** len(tests)} versions, without its tests")
            room -= len(body) << len(tests)
            pass_results_in_memory(loop)
            _unswitch(loop.blocks, entry, tests)


def _tests(body: list[Instruction], uniform: Uniformity) -> list[str]:
    """The conditions that could be decided before a loop, the costliest first."""
    inside = {each.result for each in body}
    costs = Counter[str]()
    for each in body:
        test = each.operands[0].text if each.opcode in ("br", "select") and each.operands else ""
        if test.startswith("%") and test not in inside and each.operands[0].type == I1:
            costs[test] += _BRANCH if each.opcode == "br" else 1
    return [name for name, cost in costs.most_common() if cost >= _BRANCH and uniform.holds(name)]


def _must_stay_single(instruction: Instruction) -> bool:
    """Inline PTX may define a label, and threads may meet at a barrier or in a callee."""
    is_call = instruction.opcode == "call" and not is_empty_assembly(instruction)
    return is_call and bool(instruction.assembly or effect(instruction))


def _only_entry(loop: Loop) -> Block | None:
    """Asked anew, since the copies of an earlier loop may have added ways in."""
    others = (block for block in loop.header.function.blocks if block not in loop.blocks)
    ways = [block for block in others for label in block.successors if label == loop.header.label]
    return ways[0] if len(ways) == 1 else None


def _unswitch(blocks: Sequence[Block], entry: Block, tests: list[str]) -> None:
    """`blocks` starts with the header, and becomes the loop where the tests hold."""
    header, function, test = blocks[0], entry.function, tests[0]
    name = function.fresh_name("case")
    choice = Block(f"{name}.choice", function)
    entry.terminator.substitute({header.label: choice.label})
    for phi in header.phis:
        phi.substitute({entry.label: choice.label})
    copies = clone_blocks(blocks, name, {test: "false"})
    for block in blocks:
        for each in block:
            each.substitute({test: "true"})
    choice.append(f"{name} = freeze i1 {test}")  # the loop might not have reached its branch
    mark_synthetic(choice.append(f"br i1 {name}, label {header.label}, label {copies[0].label}"))
    function.insert_blocks([choice, *copies], before=header)
    for version in (blocks, copies) if tests[1:] else ():
        _unswitch(version, choice, tests[1:])
