"""Control flow: order, predecessors, dominators and cycles. Blocks are named by their labels."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from nvshim.ir.model import Function, Instruction
from nvshim.support.graph import inverted, reachable, reverse_postorder

EXIT = ""


class ControlFlow:
    """A snapshot of the blocks that the entry, the first key of `successors`, can reach."""

    def __init__(self, successors: Mapping[str, Sequence[str]]) -> None:
        self.order = reverse_postorder(successors)  # a block comes after its dominators
        self.successors = {label: list(dict.fromkeys(successors[label])) for label in self.order}
        self.predecessors = inverted(self.successors)
        # Edges: a switch may have several to one block, and unreachable blocks count too.
        self.ways_in = Counter(label for targets in successors.values() for label in targets)

    def dominates(self, first: str, second: str) -> bool:
        start, end = self._spans[first]
        return start <= self._spans[second][0] < end

    def latches(self, header: str) -> list[str]:
        return [each for each in self.predecessors[header] if self.dominates(header, each)]

    def entries(self, label: str) -> list[str]:
        """The predecessors that are not its latches."""
        return [each for each in self.predecessors[label] if not self.dominates(label, each)]

    @cached_property
    def retreating_edges(self) -> list[tuple[str, str]]:
        """Those that go back in `order`. Every cycle has one."""
        position = {label: at for at, label in enumerate(self.order)}
        edges = ((label, to) for label in self.order for to in self.successors[label])
        return [(label, to) for label, to in edges if position[to] <= position[label]]

    @property
    def is_irreducible(self) -> bool:
        """Whether some cycle can be entered at several blocks."""
        return not all(self.dominates(to, label) for label, to in self.retreating_edges)

    @cached_property
    def loops(self) -> dict[str, list[str]]:
        """For each block, the headers of its loops, outermost first."""
        loops: dict[str, list[str]] = {label: [] for label in self.order}
        repeated = {to for _, to in self.retreating_edges}
        for header in filter(repeated.__contains__, self.order):
            for label in self._body(header):
                loops[label].append(header)
        return loops

    def _body(self, header: str) -> list[str]:
        before = self.predecessors
        return reachable(self.latches(header), lambda each: () if each == header else before[each])

    @cached_property
    def backwards(self) -> "ControlFlow":
        """From EXIT along reversed edges, so that its dominators are post-dominators."""
        exits = [label for label in self.order if not self.successors[label]]
        return ControlFlow({EXIT: exits} | self.predecessors)

    def _immediate_dominators(self) -> list[int]:
        """Cooper, Harvey and Kennedy's iteration, over positions in `order`."""
        position = {label: index for index, label in enumerate(self.order)}
        parent = [0] + [-1] * (len(self.order) - 1)
        changed = True
        while changed:
            changed = False
            for index, label in enumerate(self.order[1:], 1):
                others = (position[other] for other in self.predecessors[label])
                common, *rest = sorted((at for at in others if parent[at] >= 0), reverse=True)
                for other in rest:
                    while common != other:
                        common, other = parent[max(common, other)], min(common, other)
                changed |= parent[index] != common
                parent[index] = common
        return parent

    @cached_property
    def _spans(self) -> dict[str, tuple[int, int]]:
        """Number the dominator tree so that a block's span holds those that it dominates."""
        parent = self._immediate_dominators()
        size = [1] * len(parent)
        for index in range(len(parent) - 1, 0, -1):
            size[parent[index]] += size[index]
        start, free = [0] * len(parent), [1] * len(parent)
        for index in range(1, len(parent)):
            start[index] = free[parent[index]]
            free[parent[index]] += size[index]
            free[index] = start[index] + 1
        return {label: (start[i], start[i] + size[i]) for i, label in enumerate(self.order)}


class Flow(ControlFlow):
    """That of a function of IR."""

    def __init__(self, function: Function) -> None:
        self.blocks = {block.label: block for block in function.blocks}
        super().__init__({label: block.successors for label, block in self.blocks.items()})

    def following(self, instructions: Iterable[Instruction]) -> set[Instruction]:
        """All that can run after one of these instructions."""

        def after(each: Instruction) -> Iterable[Instruction]:
            firsts = (self.blocks[label].first for label in each.successors)
            return [each.next] if each.next else filter(None, firsts)

        return set(reachable(filter(None, (each.next for each in instructions)), after))
