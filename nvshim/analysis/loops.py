"""The natural loops of a function, whose header dominates the rest. LLVM's passes see no others."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from nvshim.analysis.flow import Flow
from nvshim.ir.model import Block, Function, Instruction, Value

_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "le": "gt", "gt": "le"}
_SWAPPED = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}


class LoopTest(NamedTuple):
    """The loop repeats while the counter stands in this order to the bound."""

    counter: Value
    order: str  # such as "lt"
    bound: Value
    sign: str  # "s" or "u", or "" for "eq" and "ne"

    @property
    def ending(self) -> str:
        """The predicate that holds when the loop ends."""
        return self.sign + _OPPOSITE[self.order]


@dataclass(frozen=True)
class Loop:
    header: Block
    entries: tuple[Block, ...]  # the header's predecessors outside the loop
    latches: tuple[Block, ...]
    blocks: tuple[Block, ...]  # the header first, and those of inner loops too
    is_innermost: bool
    is_nested: bool

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block

    @property
    def place(self) -> Instruction:
        """The instruction that has the line of the loop's statement."""
        return self.latches[0].terminator

    @property
    def test(self) -> LoopTest | None:
        """If its latch branches on a comparison of integers."""
        branch, inside = self.place, {each.result: each for each in self.instructions()}
        if branch.opcode != "br" or len(set(branch.successors)) != 2:
            return None
        test = inside.get(branch.operands[0].text)
        if not (test and test.opcode == "icmp" and test.predicate):
            return None
        sign, order, (left, right) = test.predicate[:-2], test.predicate[-2:], test.operands
        if branch.successors[0] != self.header.label:
            order = _OPPOSITE[order]
        if left.text not in inside:
            order, left, right = _SWAPPED[order], right, left
        return LoopTest(left, order, right, sign)

    @property
    def iterations(self) -> int | None:
        """An estimate, if its latch compares a counter of constants with a constant."""
        definitions = self.header.function.definitions()
        if not (test := self.test) or (bound := test.bound.integer) is None:
            return None
        for phi in self.header.phis:
            steps = [e for e in map(definitions.get, phi.references) if e and e.opcode == "add"]
            starts = [each.integer for each in phi.operands if each.integer is not None]
            is_tested = steps and test.counter.text in (phi.name, steps[0].name)
            if is_tested and starts and (stride := steps[0].operands[1].integer):
                return abs((bound - starts[0]) // stride)
        return None


def loops(function: Function) -> list[Loop]:
    """A cycle that `goto` or `switch` enters at several blocks is none, and one that holds such a
    cycle is not innermost."""
    flow = function.get(Flow)
    members = defaultdict(list)
    for label in flow.order if flow.retreating_edges else ():
        for header in flow.loops[label]:
            members[header].append(label)
    repeated = {to for _, to in flow.retreating_edges}
    return [
        Loop(
            flow.blocks[header],
            tuple(flow.blocks[each] for each in flow.entries(header)),
            tuple(flow.blocks[each] for each in flow.latches(header)),
            tuple(flow.blocks[each] for each in body),
            is_innermost=repeated.isdisjoint(body[1:]),
            is_nested=len(flow.loops[header]) > 1,
        )
        for header, body in members.items()
    ]
