"""Chooses few blocks to count, and counts them cheaply.

What flows into a junction of blocks flows out of it. So, as Knuth showed, the blocks of a
spanning tree need no counter: their counts follow from those of the others.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from nvshim import ControlFlow, Function, Instruction, Value
from nvshim.support.graph import reachable

Sum = dict[int, int]  # a count, as the weight of each counter
REGISTER_COUNTERS = 8  # for each nest of loops; more would cost occupancy
_OUTSIDE = "outside"


@dataclass(frozen=True)
class Probe:
    """Adds `amount()` to a counter before an instruction."""

    counter: int
    block: str
    position: Instruction
    amount: Callable[[], Value] | None = None  # None for 1


@dataclass
class Counters:
    """The probes of one function. They are planned first, as the buffer's size depends on them."""

    function: Function
    first: int  # the number of its first counter
    probes: list[Probe] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.flow = self.function.control_flow()
        self.blocks = {block.label: block for block in self.function.blocks}
        self._exiting = {label for label, block in self.blocks.items() if any(map(_exits, block))}

    def add(self, block: str, position: Instruction, amount: Callable[[], Value] | None) -> Sum:
        self.probes.append(Probe(self.first + len(self.probes), block, position, amount))
        return {self.probes[-1].counter: 1}

    def count_blocks(self) -> dict[str, Sum]:
        """How often each reachable block runs."""
        ends = _junctions(self.flow, self._exiting)
        tree = _Sets()
        known: dict[str, Sum] = {}
        for label in sorted(self.flow.order, key=lambda label: -len(self.flow.loops[label])):
            if not tree.join(*ends[label]):
                known[label] = self.add(label, self._start(label), None)
        return _solve(ends, known)

    def insert(self, add: Callable[[Instruction, int, Value | None], None]) -> None:
        """`add(position, counter, amount)` must add to the counter in memory, for a whole warp."""
        in_registers: Counter[str] = Counter()
        exits: dict[str, list[str]] = {}
        for probe in sorted(self.probes, key=lambda probe: -len(self.flow.loops[probe.block])):
            amount = probe.amount() if probe.amount else None
            nest = next(iter(self.flow.loops[probe.block]), None)
            if nest is None or self._exiting or in_registers[nest] == REGISTER_COUNTERS:
                add(probe.position, probe.counter, amount)
                continue
            in_registers[nest] += 1
            local = self.function.add_local("i64")
            probe.position.call_before("__nvshim_count_tally", local, amount or 1)
            if nest not in exits:
                exits[nest] = self._after(nest)
            for start in map(self._start, exits[nest]):
                add(start, probe.counter, start.call_before("__nvshim_count_take", local))

    def _start(self, label: str) -> Instruction:
        return next(iter(self.blocks[label]), self.blocks[label].terminator)

    def _after(self, header: str) -> list[str]:
        """The first blocks outside any loop on each way out of a loop."""
        loops, successors = self.flow.loops, self.flow.successors
        seen = reachable([header], lambda label: successors[label] if loops[label] else ())
        return [label for label in seen if not loops[label]]


class _Sets:
    def __init__(self) -> None:
        self._parents: dict[str, str] = {}

    def find(self, item: str) -> str:
        while (parent := self._parents.get(item, item)) != item:
            self._parents[item] = self._parents.get(parent, parent)
            item = parent
        return item

    def join(self, first: str, second: str) -> bool:
        """False if they were together already."""
        first, second = self.find(first), self.find(second)
        self._parents[second] = first
        return first != second


def _exits(instruction: Instruction) -> bool:
    """Whether a thread may end here, in the middle of a block and without emptying registers."""
    return "exit" in instruction.ptx or instruction.callee == "llvm.nvvm.exit"


def _junctions(flow: ControlFlow, exiting: set[str]) -> dict[str, tuple[str, str]]:
    """Each block as an edge, from the junction at its start to the one at its end."""
    sets = _Sets()
    sets.join(_OUTSIDE, f"start {flow.order[0]}")
    for label in sorted(exiting):
        sets.join(_OUTSIDE, f"end {label}")
    for label in flow.order:
        for start in [f"start {other}" for other in flow.successors[label]] or [_OUTSIDE]:
            sets.join(start, f"end {label}")
    return {label: (sets.find(f"start {label}"), sets.find(f"end {label}")) for label in flow.order}


def _solve(ends: dict[str, tuple[str, str]], known: dict[str, Sum]) -> dict[str, Sum]:
    """Peel the tree from its leaves: at a junction with one unknown block, the balance gives it."""
    balance: defaultdict[str, Counter[int]] = defaultdict(Counter)
    unknown: defaultdict[str, set[str]] = defaultdict(set)

    def enter(label: str) -> None:
        start, end = ends[label]
        balance[start].subtract(known[label])
        balance[end].update(known[label])

    for label, pair in ends.items():
        if label in known:
            enter(label)
        else:
            for junction in pair:
                unknown[junction].add(label)
    leaves = [junction for junction, labels in unknown.items() if len(labels) == 1]
    for junction in leaves:
        if unknown[junction]:
            label = unknown[junction].pop()
            sign = 1 if ends[label][0] == junction else -1
            known[label] = {key: sign * value for key, value in balance[junction].items() if value}
            enter(label)
            other = ends[label][sign == 1]
            unknown[other].discard(label)
            leaves += [other] if len(unknown[other]) == 1 else []
    return known
