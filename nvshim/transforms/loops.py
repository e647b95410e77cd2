"""The loops of a function, and the metadata that steers LLVM's unroller."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from nvshim.ir.flow import ControlFlow
from nvshim.ir.metadata import Metadata
from nvshim.ir.model import Block, Function, Instruction


@dataclass(frozen=True)
class Loop:
    header: Block
    latches: tuple[Block, ...]
    blocks: tuple[Block, ...]  # the header first, and those of inner loops too
    is_innermost: bool

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block

    @property
    def _metadata(self) -> Metadata:
        return self.header.function.module.metadata

    @property
    def properties(self) -> dict[str, str]:
        """The text of each node in its `llvm.loop` list, by reference."""
        branch = self.latches[0].last
        node = branch.metadata.get("llvm.loop") if branch else None
        items = self._metadata[node].items[1:] if node else ()
        return {item: self._metadata.texts[item] for item in items if item in self._metadata}

    def has_property(self, prefix: str) -> bool:
        return any(text.startswith(f'!{{!"{prefix}') for text in self.properties.values())

    def replace_properties(self, prefix: str, *texts: str) -> None:
        """Drop the properties whose names start with `prefix`, and add others."""
        kept = [item for item, text in self.properties.items() if f'!"{prefix}' not in text]
        node = self._metadata.add("")
        items = [node, *kept, *map(self._metadata.add, texts)]
        self._metadata[node] = f"distinct !{{{', '.join(items)}}}"
        for latch in self.latches:
            if latch.last:
                latch.last.attach("llvm.loop", node)


def find_loops(function: Function) -> list[Loop]:
    """The natural loops, whose header dominates the rest. LLVM's loop passes see no others.

    A cycle that `goto` or `switch` enters at several blocks is none, and one that holds such a
    cycle is not innermost.
    """
    blocks = {block.label: block for block in function.blocks}
    flow = ControlFlow({label: block.successors for label, block in blocks.items()})
    position = {label: at for at, label in enumerate(flow.order)}
    members = defaultdict(list)
    for label in flow.order:
        for header in flow.loops[label]:
            members[header].append(label)
    # Every cycle has an edge that goes back in reverse postorder.
    repeated = {
        label
        for label in flow.order
        if any(position[source] >= position[label] for source in flow.predecessors[label])
    }
    return [
        Loop(
            blocks[header],
            tuple(blocks[end] for end in flow.predecessors[header] if flow.dominates(header, end)),
            tuple(blocks[label] for label in body),
            is_innermost=repeated.isdisjoint(body[1:]),
        )
        for header, body in members.items()
    ]
