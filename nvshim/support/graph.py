"""Walks over any directed graph."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

_Node = TypeVar("_Node", bound=Hashable)


def reachable(
    starts: Iterable[_Node], successors: Callable[[_Node], Iterable[_Node]]
) -> list[_Node]:
    """The starts, and all that follows from them, nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for node in found:
        for each in successors(node):
            if each not in seen:
                seen.add(each)
                found.append(each)
    return found


def inverted(successors: Mapping[_Node, Iterable[_Node]]) -> dict[_Node, list[_Node]]:
    """The predecessors of each node."""
    found: dict[_Node, list[_Node]] = {node: [] for node in successors}
    for node, targets in successors.items():
        for each in targets:
            found.setdefault(each, []).append(node)
    return found


def reverse_postorder(successors: Mapping[_Node, Iterable[_Node]]) -> list[_Node]:
    """What the first key can reach. Outside cycles, a node comes before its successors."""
    entry = next(iter(successors))
    finished, seen = [], {entry}
    stack = [(entry, iter(successors[entry]))]
    while stack:
        node = next((each for each in stack[-1][1] if each not in seen), None)
        if node is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(node)
            stack.append((node, iter(successors[node])))
    return finished[::-1]
