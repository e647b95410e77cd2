"""Gives each cycle one entry, as a `goto` into a loop does not.

Around a cycle with several, ptxas 13.0 may not bring a warp's lanes together again, and still
keeps the counter of an outer loop in a register that they share. The kernel then hangs.

    a: br %x     b: br %y    =>    a: way = 0; br %entries     b: way = 1; br %entries
                                   entries: switch way, [0: %x, 1: %y]

Each thread runs the same instructions in the same order as before.
"""

from collections.abc import Iterator

from nvshim.analysis.flow import Flow
from nvshim.ir.model import Block, Function
from nvshim.support.graph import inverted, reachable, reverse_postorder


def is_irreducible(function: Function) -> bool:
    return function.get(Flow).is_irreducible


def join_entries(function: Function) -> None:
    """Takes a function without phis."""
    regions = [set(function.get(Flow).order)]
    while regions:
        for cycle in list(_cycles(function, regions.pop())):
            outside = (each for each in function.blocks if each.label not in cycle)
            ways_in = (label for each in outside for label in each.successors if label in cycle)
            if len(entries := list(dict.fromkeys(ways_in))) > 1:
                _dispatch(function, entries)
                regions.append(cycle)
            else:
                regions.append(cycle - set(entries))


def _cycles(function: Function, region: set[str]) -> Iterator[set[str]]:
    """The strongly connected components of several blocks, by Kosaraju's two walks."""
    blocks = [each for each in function.blocks if each.label in region]
    successors = {each.label: [to for to in each.successors if to in region] for each in blocks}
    sources, left = inverted(successors), set(region)
    for start in reverse_postorder({"": list(successors)} | successors)[1:]:
        component = set(reachable(left & {start}, lambda each: left.intersection(sources[each])))
        left.difference_update(component)
        if len(component) > 1:
            yield component


def _dispatch(function: Function, entries: list[str]) -> None:
    """Each edge gets a block of its own, since one that two edges shared would be an entry."""
    name = function.fresh_name("entries")
    ways: dict[Block, int] = {}
    for block in function.blocks:
        for at, entry in enumerate(entries):
            if block.last and entry in block.successors:
                way = Block(f"{name}.{len(ways)}", function)
                way.append(f"br label {name}")
                ways[way] = at
                block.last.substitute({entry: way.label})
                block.last.attach("llvm.loop", None)
    choice = Block(name, function)
    pairs = ", ".join(f"[ {at}, {way.label} ]" for way, at in ways.items())
    cases = " ".join(f"i32 {at}, label {entry}" for at, entry in enumerate(entries) if at)
    choice.append(f"{name}.way = phi i32 {pairs}")
    choice.append(f"switch i32 {name}.way, label {entries[0]} [ {cases} ]")
    function.insert_blocks([*ways, choice])
