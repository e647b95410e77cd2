"""Repeats a kernel's index arithmetic elsewhere, for the same thread of this or another block."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from nvshim.analysis.effects import ARITHMETIC, DIVISIONS, MIN_MAX, REGISTER
from nvshim.analysis.flow import Flow
from nvshim.analysis.pointers import Pointers
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction

_PURE_CALLS = (
    *(f"{REGISTER}{name}." for name in ("tid", "ntid", "nctaid")),
    *MIN_MAX,
    *(f"llvm.nvvm.{name}.{kind}" for name in ("mul24", "mulhi") for kind in ("i", "l", "ui", "ul")),
)
# The copies run whether or not the originals would, so they may promise nothing.
_PROMISES = ("inbounds", "nusw", "nuw", "nsw", "exact", "disjoint", "nneg", "samesign")
_DEPTH = 40  # operations: well within Python's stack


@dataclass(frozen=True)
class Term:
    """A value in the other block."""

    name: str
    steps: frozenset[int] = frozenset()  # the instructions that compute it
    axes: frozenset[str] = frozenset()  # those of the block index that it depends on
    loops: frozenset[str] = frozenset()  # the headers of loops whose first iteration it assumes


_TRUE = Term("true")


class Rematerializer:
    """Terms are None where they would need data, or a division by a variable."""

    def __init__(self, kernel: Function, block_index: Mapping[str, str]) -> None:
        self._definitions, self._block_index = kernel.definitions(), block_index
        self.flow, self._pointers = kernel.get(Flow), kernel.get(Pointers)
        self._by_value = {
            each.reference for each in kernel.parameters if "byval" in each.attributes
        }
        self._prefix = kernel.fresh_name("later")
        self._steps: dict[str, int] = {}
        self._values: dict[str, Term | None] = {}
        self._conditions: dict[str, Term | None] = {self.flow.order[0]: _TRUE}

    def emit(self, steps: Iterable[int], builder: Builder) -> None:
        bodies = list(self._steps)
        for step in sorted(steps):
            builder.add(bodies[step], f"{self._prefix}.{step}")

    def value(self, name: str, depth: int = 0) -> Term | None:
        if name not in self._definitions:
            return Term(name)
        if name not in self._values:
            self._values[name] = None  # for a loop with several entries, which leads back here
            if depth < _DEPTH:
                self._values[name] = self._repeat(self._definitions[name], depth + 1)
        return self._values[name]

    def _repeat(self, instruction: Instruction, depth: int) -> Term | None:
        if instruction.opcode == "phi":
            return self._first_iteration(instruction, depth)
        if instruction.calls(f"{REGISTER}ctaid."):
            axis = (instruction.callee or "")[-1]
            return Term(self._block_index[axis], axes=frozenset(axis))
        if not self._may_run_anywhere(instruction):
            return None
        inputs = {}
        for name in instruction.references:
            if (term := self.value(name, depth)) is None:
                return None
            inputs[name] = term
        names = {name: term.name for name, term in inputs.items()}
        return self._step(instruction.expression(names, without=_PROMISES), *inputs.values())

    def _may_run_anywhere(self, instruction: Instruction) -> bool:
        if instruction.opcode in DIVISIONS:
            return (instruction.operands[1].integer or 0) > 0
        if instruction.opcode == "load":
            return self.reads_parameter(instruction)
        return instruction.opcode in ARITHMETIC or instruction.calls(_PURE_CALLS)

    def reads_parameter(self, load: Instruction) -> bool:
        base, _ = self._pointers.base_and_offset(load.pointer.text)
        return base in self._by_value and not load.flags

    def _first_iteration(self, phi: Instruction, depth: int) -> Term | None:
        header = phi.block.label
        reached = [(value, label) for value, label in phi.incoming if label in self.flow.loops]
        starts = {value.text for value, label in reached if not self.flow.dominates(header, label)}
        if len(starts) != 1 or (term := self.value(starts.pop(), depth)) is None:
            return None
        return Term(term.name, term.steps, term.axes, term.loops | {*self.flow.loops[header][-1:]})

    def _step(self, body: str, *inputs: Term) -> Term:
        step = self._steps.setdefault(body, len(self._steps))
        return Term(
            f"{self._prefix}.{step}",
            frozenset({step}).union(*(each.steps for each in inputs)),
            frozenset().union(*(each.axes for each in inputs)),
            frozenset().union(*(each.loops for each in inputs)),
        )

    def reaches(self, label: str) -> Term | None:
        """Whether the thread gets to a block without going round any loop that holds it."""
        if label not in self._conditions:
            self._conditions[label] = None
            self._conditions[label] = self._condition(label)
        return self._conditions[label]

    def _condition(self, label: str) -> Term | None:
        flow, ends = self.flow, self.flow.backwards
        for earlier in flow.order[: flow.order.index(label)]:
            if (
                {earlier, label} <= ends.successors.keys()
                and flow.dominates(earlier, label)
                and ends.dominates(label, earlier)
                and set(flow.loops[label]) - {label} <= set(flow.loops[earlier])
            ):
                return self.reaches(earlier)
        way, *others = (self._edge(source, label) for source in flow.entries(label))
        for other in others:
            way = way and other and self._step(f"or i1 {way.name}, {other.name}", way, other)
        return way

    def _edge(self, source: str, target: str) -> Term | None:
        branch, before = self.flow.blocks[source].terminator, self.reaches(source)
        if len(self.flow.successors[source]) == 1 or before is None:
            return before
        if branch.opcode != "br" or not (test := self.value(branch.operands[0].text)):
            return None
        if branch.successors[0] != target:
            test = self._step(f"xor i1 {test.name}, true", test)
        if before is _TRUE:
            return test
        return self._step(f"and i1 {before.name}, {test.name}", before, test)
