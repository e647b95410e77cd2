"""The loops of a function, and the metadata that steers LLVM's unroller."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from nvshim.ir.metadata import Metadata
from nvshim.ir.model import Block, Function, Instruction


@dataclass(frozen=True)
class Loop:
    header: Block
    latches: tuple[Block, ...]
    blocks: tuple[Block, ...]  # those of inner loops too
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
    blocks = {block.label: block for block in function.blocks}
    successors = {label: block.successors for label, block in blocks.items()}
    predecessors = defaultdict(list)
    for label, targets in successors.items():
        for successor in targets:
            predecessors[successor].append(label)
    latches = _latches(function.blocks[0].label, successors)
    loops = []
    for header, ends in latches.items():
        body = dict.fromkeys([header, *ends])
        pending = [end for end in ends if end != header]
        while pending:
            for label in predecessors[pending.pop()]:
                if label not in body:
                    body[label] = None
                    pending.append(label)
        is_innermost = not any(label in latches and label != header for label in body)
        members = tuple(blocks[label] for label in body)
        loops.append(
            Loop(blocks[header], tuple(blocks[end] for end in ends), members, is_innermost)
        )
    return loops


def _latches(entry: str, successors: dict[str, list[str]]) -> dict[str, list[str]]:
    """The sources of the edges that a depth-first walk finds going back, by their target."""
    found = defaultdict(list)
    on_path = {entry: True}
    path = [(entry, iter(successors[entry]))]
    while path:
        label, targets = path[-1]
        successor = next(targets, None)
        if successor is None:
            on_path[path.pop()[0]] = False
        elif successor not in on_path:
            on_path[successor] = True
            path.append((successor, iter(successors[successor])))
        elif on_path[successor]:
            found[successor].append(label)
    return dict(found)
