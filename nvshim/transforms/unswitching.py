"""Moves tests of a kernel's parameters out of innermost loops, with a copy for each outcome.

LLVM does not on a GPU, since threads that disagree would run the copies one after the other. All
threads of a block agree on the tests that are moved here. Every value must have a name.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from nvshim.analysis.synchronisation import is_empty_assembly
from nvshim.ir.model import Block, Function, Instruction
from nvshim.ir.types import I1
from nvshim.transforms import motion
from nvshim.transforms.loops import Loop, find_loops
from nvshim.transforms.versions import Uniform, copy_blocks

_MOST_TESTS = 3  # for one loop
_LARGEST_LOOP = 256  # instructions
_MOST_COPIED = 3200  # instructions in one kernel, many of which then die
_BRANCH = 4  # costs as much as this many selects


def unswitch_loops(kernel: Function) -> bool:
    """Returns whether any was. The copies still hold their dead arms, and results in memory."""
    if " = phi " not in (kernel.body or ""):
        return False
    uniform, room = Uniform(kernel), _MOST_COPIED
    for loop in [each for each in find_loops(kernel) if each.is_innermost]:
        body = list(loop.instructions())
        most = min(_MOST_TESTS, (room // len(body)).bit_length() - 1)
        tests = _tests(body, uniform)[:most] if most > 0 and len(body) <= _LARGEST_LOOP else []
        if tests and not any(map(_must_stay_single, body)) and (entry := _only_entry(loop)):
            room -= len(body) << len(tests)
            _pass_results_in_memory(loop)
            _unswitch(loop.blocks, entry, tests)
    return room < _MOST_COPIED


def _tests(body: list[Instruction], uniform: Uniform) -> list[str]:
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
    return is_call and bool(instruction.call.assembly or motion.effect(instruction))


def _only_entry(loop: Loop) -> Block | None:
    labels = {block.label for block in loop.blocks}
    others = (block for block in loop.header.function.blocks if block.label not in labels)
    ways = [(block, label) for block in others for label in block.successors if label in labels]
    return ways[0][0] if [label for _, label in ways] == [loop.header.label] else None


def _pass_results_in_memory(loop: Loop) -> None:
    """So that a later use gets its value from whichever copy ran. SROA makes the phis."""
    function, inside = loop.header.function, {block.label for block in loop.blocks}
    ends = {block.label: block.last for block in function.blocks if block.last}
    for each in [each for each in loop.instructions() if each.result]:
        name, slot = each.value.text, ""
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
    function = instruction.block.function
    slot = function.fresh_name("slot")
    function.blocks[0].instructions[0].insert_before(f"{slot} = alloca {instruction.type}")
    instruction.block.instructions[-1].insert_before(f"store {instruction.value}, ptr {slot}")
    return slot


def _unswitch(blocks: Sequence[Block], entry: Block, tests: list[str]) -> None:
    """`blocks` starts with the header, and becomes the loop where the tests hold."""
    header, function, test = blocks[0], entry.function, tests[0]
    name = function.fresh_name("case")
    choice = Block(f"{name}.choice", function)
    entry.instructions[-1].substitute({header.label: choice.label})
    for phi in header.phis:
        phi.substitute({entry.label: choice.label})
    copies = copy_blocks(blocks, name, {test: "false"})
    for block in blocks:
        for each in block:
            each.substitute({test: "true"})
    choice.append(f"{name} = freeze i1 {test}")  # the loop might not have reached its branch
    choice.append(f"br i1 {name}, label {header.label}, label {copies[0].label}")
    at = function.blocks.index(header)
    function.blocks[at:at] = [choice, *copies]
    for version in (blocks, copies) if tests[1:] else ():
        _unswitch(version, choice, tests[1:])
