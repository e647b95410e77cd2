"""Moves tests of a kernel's parameters out of innermost loops, with a copy for each outcome.

    for (...) { if (flag) a; else b; }    =>    if (flag) for (...) a; else for (...) b;

LLVM does not on a GPU, since threads that disagree would run the copies one after the other. The
copies are left with their dead arms, and their results in memory, for LLVM to tidy.

Legal because all threads of a block agree on these tests, and so run the same copy. A loop in
which threads might meet, or that has inline PTX, is not copied.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from nvshim.analysis.effects import effect, is_empty_assembly
from nvshim.analysis.loops import Loop, loops
from nvshim.analysis.uniformity import Uniformity
from nvshim.ir.model import Block, Function, Instruction
from nvshim.ir.types import I1
from nvshim.transforms.transform import Context, kernels, transform
from nvshim.transforms.utils.cloning import clone_blocks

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
            _pass_results_in_memory(loop)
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


def _pass_results_in_memory(loop: Loop) -> None:
    """So that a later use gets its value from whichever copy ran. SROA makes the phis."""
    function, inside = loop.header.function, {block.label for block in loop.blocks}
    ends = {block.label: block.last for block in function.blocks if block.last}
    for each in [each for each in loop.instructions() if each.result]:
        name, slot = each.name, ""
        # A phi must get one value from a block, though a switch may lead to it by several edges.
        reads: dict[Instruction, str] = {}
        for user in function.users(name):
            for at, place in _places(user, name, ends):
                if place.block.label in inside:
                    continue
                if place not in reads:
                    slot, reads[place] = slot or _store(each), function.fresh_name("result")
                    place.insert_before(f"{reads[place]} = load {each.type}, ptr {slot}")
                if at is None:
                    user.substitute({name: reads[place]})
                else:
                    user.set_operand(at, each.value.named(reads[place]))


def _places(
    user: Instruction, name: str, ends: Mapping[str, Instruction]
) -> list[tuple[int | None, Instruction]]:
    """Where a value is needed: for a phi, with its position, at the end of the block before."""
    if user.opcode != "phi":
        return [(None, user)]
    ways = enumerate(user.incoming)
    return [(at, ends[label]) for at, (value, label) in ways if value.text == name]


def _store(instruction: Instruction) -> str:
    function = instruction.function
    slot = function.fresh_name("slot")
    function.blocks[0].instructions[0].insert_before(f"{slot} = alloca {instruction.type}")
    instruction.block.terminator.insert_before(f"store {instruction.value}, ptr {slot}")
    return slot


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
    choice.append(f"br i1 {name}, label {header.label}, label {copies[0].label}")
    function.insert_blocks([choice, *copies], before=header)
    for version in (blocks, copies) if tests[1:] else ():
        _unswitch(version, choice, tests[1:])
