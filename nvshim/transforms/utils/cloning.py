"""Second versions of blocks."""

from collections.abc import Mapping, Sequence

from nvshim.analysis.loops import Loop
from nvshim.ir.model import Block, Instruction


def clone_blocks(blocks: Sequence[Block], prefix: str, known: dict[str, str]) -> list[Block]:
    """The phis after the blocks learn of the copies, which the caller adds to the function."""
    function, labels = blocks[0].function, [block.label for block in blocks]
    old = [*labels, *(each.result for block in blocks for each in block if each.result)]
    names = known | {name: f"{prefix}.{at}" for at, name in enumerate(old)}
    copies = [Block(names[label], function) for label in labels]
    for block, copy in zip(blocks, copies, strict=True):
        for each in block:
            copy.append(each.renamed(names))
    exits = {label for block in blocks for label in block.successors}.difference(labels)
    for phi in [phi for block in function.blocks if block.label in exits for phi in block.phis]:
        ways = [(value, label) for value, label in phi.incoming if label in labels]
        added = [(v.named(names.get(v.text, v.text)), names[label]) for v, label in ways]
        phi.incoming = [*phi.incoming, *added]
    return copies


def pass_results_in_memory(loop: Loop) -> None:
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
