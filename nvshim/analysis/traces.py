"""Chains of blocks that run together or not at all, with the arms of the branches between them."""

from collections import Counter

from nvshim.analysis.flow import Flow
from nvshim.ir.model import Block, Function

_MOST_BLOCKS = 24  # between a branch and the block where its arms meet: keeps the search linear

Trace = list[tuple[Block, bool]]  # each with whether it always runs


def traces(function: Function) -> list[Trace]:
    flow, seen, found = function.get(Flow), set(), []
    for block in function.blocks:
        trace = []
        while block not in seen:
            seen.add(block)
            trace.append((block, True))
            *arms, block = _until_arms_meet(block, flow) or [block]
            trace += [(arm, False) for arm in arms]
        found.append(trace)
    return found


def _until_arms_meet(start: Block, flow: Flow) -> list[Block]:
    """The blocks up to the first that all paths reach; none if one loops, leaves or comes in."""
    reached = Counter(start.successors)
    passed: list[Block] = []
    while len(passed) < _MOST_BLOCKS:
        label = next((each for each, ways in reached.items() if ways == flow.ways_in[each]), None)
        if label is None:
            break
        passed.append(block := flow.blocks[label])
        del reached[label]
        if not reached:
            return passed
        if not block.successors:
            break
        reached.update(block.successors)
    return []
