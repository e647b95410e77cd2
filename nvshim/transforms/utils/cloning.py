"""Second versions of blocks."""

from collections.abc import Sequence

from nvshim.ir.model import Block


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
