"""A function's control flow: order, dominators and loops. Blocks are named by their labels."""

from collections.abc import Iterable, Mapping, Sequence

from nvshim.ir.body import Instruction


class ControlFlow:
    """A snapshot of the blocks that the entry, the first key of `successors`, can reach."""

    def __init__(self, successors: Mapping[str, Sequence[str]]) -> None:
        self.order = reverse_postorder(successors)  # a block comes after its dominators
        self.successors = {label: list(dict.fromkeys(successors[label])) for label in self.order}
        self.predecessors: dict[str, list[str]] = {label: [] for label in self.order}
        for label in self.order:
            for successor in self.successors[label]:
                self.predecessors[successor].append(label)
        self._spans = self._dominator_spans()
        self.loops = self._loops()  # for each block, the headers of its loops, outermost first

    def dominates(self, first: str, second: str) -> bool:
        start, end = self._spans[first]
        return start <= self._spans[second][0] < end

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

    def _dominator_spans(self) -> dict[str, tuple[int, int]]:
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

    def _loops(self) -> dict[str, list[str]]:
        loops: dict[str, list[str]] = {label: [] for label in self.order}
        for header in self.order:
            pending = [p for p in self.predecessors[header] if self.dominates(header, p)]
            body = {header} if pending else set()
            while pending:
                if (label := pending.pop()) not in body:
                    body.add(label)
                    pending += self.predecessors[label]
            for label in body:
                loops[label].append(header)
        return loops


def following(instructions: Iterable[Instruction]) -> set[Instruction]:
    """All that can run after one of these instructions, which are of one function."""
    found: set[Instruction] = set()
    pending = [each.next for each in instructions if each.next]
    starts = (
        {block.label: block.first for block in pending[0].block.function.blocks} if pending else {}
    )
    while pending:
        if (each := pending.pop()) not in found:
            found.add(each)
            pending += filter(None, [each.next] if each.next else map(starts.get, each.successors))
    return found


def reverse_postorder(successors: Mapping[str, Sequence[str]]) -> list[str]:
    entry = next(iter(successors))
    finished, seen = [], {entry}
    stack = [(entry, iter(successors[entry]))]
    while stack:
        label = next((label for label in stack[-1][1] if label not in seen), None)
        if label is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(label)
            stack.append((label, iter(successors[label])))
    return finished[::-1]
