"""Repeats a kernel's index arithmetic for the same thread of another block."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from nvshim.ir import syntax
from nvshim.ir.flow import ControlFlow
from nvshim.ir.model import Function, Instruction
from nvshim.transforms import motion
from nvshim.transforms.addresses import base_and_offset

REGISTER = "llvm.nvvm.read.ptx.sreg."
_PURE_CALL = re.compile(
    r"llvm\.nvvm\.read\.ptx\.sreg\.(tid|ntid|nctaid)\.[xyz]|llvm\.[su]m(in|ax)\.i\d+"
    r"|llvm\.nvvm\.mul(24|hi)\.u?(i|ll)"
)
_DIVISIONS = ("sdiv", "udiv", "srem", "urem")
# The copies run whether or not the originals would, so they may promise nothing.
_PROMISES = re.compile(r"^(\w+)(?: (?:inbounds|nusw|nuw|nsw|exact|disjoint|nneg|samesign))+")
_DEPTH = 40
_EXIT = ""


@dataclass(frozen=True)
class Term:
    """A value in the other block."""

    name: str
    steps: frozenset[int] = frozenset()  # the instructions that compute it
    axes: frozenset[str] = frozenset()  # those of the block index that it depends on
    loops: frozenset[str] = frozenset()  # the headers of loops whose first round it assumes


_TRUE = Term("true")


class Rehearsal:
    """Terms are None where they would need data, or a division by a variable."""

    def __init__(self, kernel: Function, block_index: Mapping[str, str]) -> None:
        self.definitions = kernel.definitions()
        self._block_index = block_index
        self._blocks = {block.label: block for block in kernel.blocks}
        self.flow = ControlFlow({label: block.successors for label, block in self._blocks.items()})
        exits = [label for label in self.flow.order if not self.flow.successors[label]]
        self._backwards = ControlFlow({_EXIT: exits} | self.flow.predecessors)
        self._by_value = {
            each.reference for each in kernel.parameters if "byval" in each.attributes
        }
        self._prefix = kernel.fresh_name("later")
        self._steps: dict[str, int] = {}
        self._values: dict[str, Term | None] = {}
        self._conditions: dict[str, Term | None] = {self.flow.order[0]: _TRUE}

    def instructions(self, steps: Iterable[int]) -> list[str]:
        bodies = list(self._steps)
        return [f"{self._prefix}.{step} = {bodies[step]}" for step in sorted(steps)]

    def value(self, name: str, depth: int = 0) -> Term | None:
        if name not in self.definitions:
            return Term(name)
        if name not in self._values:
            self._values[name] = None  # for a loop with several entries, which leads back here
            if depth < _DEPTH:
                self._values[name] = self._repeat(self.definitions[name], depth + 1)
        return self._values[name]

    def _repeat(self, instruction: Instruction, depth: int) -> Term | None:
        if instruction.opcode == "phi":
            return self._first_round(instruction, depth)
        if (instruction.callee or "").startswith(f"{REGISTER}ctaid."):
            axis = (instruction.callee or "")[-1]
            return Term(self._block_index[axis], axes=frozenset(axis))
        if not self._may_run_anywhere(instruction):
            return None
        inputs = {}
        for name in syntax.references(instruction.body):
            if (term := self.value(name, depth)) is None:
                return None
            inputs[name] = term
        names = {name: term.name for name, term in inputs.items()}
        body = syntax.substitute(_PROMISES.sub(r"\1", instruction.body), names)
        return self._step(body, *inputs.values())

    def _may_run_anywhere(self, instruction: Instruction) -> bool:
        if instruction.opcode in _DIVISIONS:
            return (instruction.operands[1].integer or 0) > 0
        if instruction.opcode == "load":
            return self.reads_parameter(instruction)
        is_arithmetic = instruction.opcode in motion.ARITHMETIC
        return is_arithmetic or bool(_PURE_CALL.fullmatch(instruction.callee or ""))

    def reads_parameter(self, load: Instruction) -> bool:
        base, _ = base_and_offset(load.operands[0].text, self.definitions)
        return base in self._by_value and not load.operation.flags

    def _first_round(self, phi: Instruction, depth: int) -> Term | None:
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
        flow, ends = self.flow, self._backwards
        for earlier in flow.order[: flow.order.index(label)]:
            if (
                {earlier, label} <= ends.loops.keys()
                and flow.dominates(earlier, label)
                and ends.dominates(label, earlier)
                and set(flow.loops[label]) - {label} <= set(flow.loops[earlier])
            ):
                return self.reaches(earlier)
        sources = [each for each in flow.predecessors[label] if not flow.dominates(label, each)]
        way, *others = (self._edge(source, label) for source in sources)
        for other in others:
            way = way and other and self._step(f"or i1 {way.name}, {other.name}", way, other)
        return way

    def _edge(self, source: str, target: str) -> Term | None:
        branch, before = self._blocks[source].last, self.reaches(source)
        if len(self.flow.successors[source]) == 1 or before is None:
            return before
        if not branch or branch.opcode != "br" or not (test := self.value(branch.operands[0].text)):
            return None
        if branch.successors[0] != target:
            test = self._step(f"xor i1 {test.name}, true", test)
        if before is _TRUE:
            return test
        return self._step(f"and i1 {before.name}, {test.name}", before, test)
