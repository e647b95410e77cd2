"""Finds the floating-point values that each source line produces, and what it made them from.

A line is judged as a whole. Math functions, once inlined, and branches that became selects
compute NaN or Inf on the side all the time; only what leaves the line matters.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from nvshim import Function, Instruction, Value
from nvshim.instrument.tools.arithmetic import flops, intrinsic, is_float, ptx_types

MAX_INPUTS = 6  # they stay in registers until the result is tested; more go into a Pool
LIBRARY = ("__nv_", "__internal_")
_CARRIERS = frozenset({"bitcast", "insertelement", "insertvalue", "select", "phi"})
_SINKS = frozenset({"store", "ret", "atomicrmw", "cmpxchg", "load", "alloca", "br", "switch"})
_ALWAYS_FINITE = frozenset({"sitofp", "uitofp"})
# Intrinsics whose result comes from other threads or from memory, and those that only move bits.
_FOREIGN = (
    *("shfl", "vote", "match", "redux", "read", "activemask"),
    *("tex", "tld4", "suld", "mma", "wmma"),
)
_MOVES = ("fabs", "copysign", "min", "max", "fmin", "fmax", "canonicalize")

Place = tuple[str, int]


@dataclass(frozen=True)
class Number:
    """A value, and the floating-point type of its bits."""

    value: Value
    format: str


@dataclass(frozen=True, eq=False)
class Pool:
    """Inputs that are tested at once and remembered as one bit, as in an unrolled dot product."""

    name: str
    before: Instruction
    members: tuple["Number | Pool", ...]


_Inputs = dict[str, Number | Pool]


@dataclass(frozen=True)
class Site:
    place: Place
    result: Number
    inputs: tuple[Number | Pool, ...]
    witness: Number | None = None  # a select that must have chosen the result


@dataclass(frozen=True)
class _Node:
    """A pure instruction, with all that it depends on within its line."""

    instruction: Instruction
    place: Place | None
    format: str | None
    inputs: _Inputs | None  # None if it also depends on bits of unknown meaning
    computes: bool


class FloatFlow:
    def __init__(self, function: Function) -> None:
        self.pools: list[Pool] = []  # each after those that it holds
        self._flow = function.control_flow()
        self._nodes: dict[str, _Node] = {}
        # The block of each value and pool.
        self._homes = {parameter.text: self._flow.order[0] for parameter in function.parameters}
        self._leaving: set[str] = set()
        self._chosen: list[tuple[Instruction, str]] = []  # selects, with arms from other lines
        self._latest: dict[tuple[str, Place | None], Pool] = {}
        self._pooled: defaultdict[tuple[str, Place | None], set[str]] = defaultdict(set)
        blocks = {block.label: block for block in function.blocks}
        for label in self._flow.order:
            for instruction in blocks[label]:
                self._read(instruction, label)
        self._follow_carriers()

    def sites(self) -> dict[Instruction, list[Site]]:
        """The results to test, by the instruction that must run first."""
        found: dict[Instruction, list[Site]] = {}
        for after, node in self._results():
            if node.computes and node.format and node.inputs is not None:
                maker = node.instruction
                place, result = node.place or (maker.file, maker.line), maker.value
                witness = None if after == maker else Number(after.value, node.format)
                site = Site(place, Number(result, node.format), (*node.inputs.values(),), witness)
                found.setdefault(after, []).append(site)
        return found

    def _results(self) -> Iterator[tuple[Instruction, _Node]]:
        for name, node in self._nodes.items():
            if name in self._leaving:
                yield node.instruction, node
        for select, name in self._chosen:
            if name in self._nodes and name not in self._leaving:
                yield select, self._nodes[name]

    def _follow_carriers(self) -> None:
        """A float also leaves its line inside an integer or a struct that does."""
        for name, node in reversed(self._nodes.items()):
            is_testable = node.format and node.inputs is not None
            if name in self._leaving and not is_testable and node.instruction.opcode in _CARRIERS:
                self._leaving.update(operand.text for operand in node.instruction.operands)

    def _read(self, instruction: Instruction, block: str) -> None:
        name, opcode = instruction.name, instruction.opcode
        operands = [operand for operand in instruction.operands if operand.is_local]
        if name:
            self._homes[name] = block
        if name and _is_pure(instruction) and (opcode != "phi" or self._is_join(block, operands)):
            operands = [o for o in operands if o.type.text != "i1" and opcode not in _ALWAYS_FINITE]
            self._nodes[name] = self._node(instruction, block, operands)
        else:
            self._leaving.update(operand.text for operand in operands)

    def _node(self, instruction: Instruction, block: str, operands: list[Value]) -> _Node:
        type_ = instruction.type
        given, taken = ptx_types(instruction) or (type_.text if is_float(type_) else None, None)
        place = self._place(instruction, operands)
        inputs: _Inputs = {}
        computes, is_known = _computes(instruction), True
        for operand in operands:
            source = self._nodes.get(operand.text)
            if source and source.inputs is not None and source.place in (None, place):
                inputs |= source.inputs
                computes |= source.computes
                continue
            format_ = operand.type.text if is_float(operand.type) else taken
            if format_ := format_ or (source.format if source else None):
                inputs[operand.text] = Number(operand, format_)
            is_known &= bool(format_)
            if instruction.opcode == "select" and given:
                self._chosen.append((instruction, operand.text))
            else:
                self._leaving.add(operand.text)
        if is_known and instruction.opcode != "phi":
            inputs = self._limited(inputs, instruction, (block, place))
        return _Node(instruction, place, given, inputs if is_known else None, computes)

    def _limited(
        self, inputs: _Inputs, user: Instruction, key: tuple[str, Place | None]
    ) -> _Inputs:
        """Once a line has too many inputs in a block, they all go into one growing pool."""
        has_pool = any(isinstance(item, Pool) for item in inputs.values())
        if len(inputs) <= (1 if has_pool else MAX_INPUTS):
            return inputs
        if new := [item for name, item in inputs.items() if name not in self._pooled[key]]:
            earlier = [self._latest[key]] if key in self._latest else []
            pool = self._latest[key] = Pool(f"pool {len(self.pools)}", user, (*earlier, *new))
            self.pools.append(pool)
            self._homes[pool.name] = key[0]
            self._pooled[key].update(inputs, [pool.name])
        return {self._latest[key].name: self._latest[key]}

    def _place(self, instruction: Instruction, operands: list[Value]) -> Place | None:
        """An instruction that the optimiser made up belongs to the line of its operands."""
        if instruction.opcode != "phi" and instruction.inlining:
            return instruction.file, instruction.line
        sources = (self._nodes.get(operand.text) for operand in operands)
        return next((source.place for source in sources if source and source.place), None)

    def _is_join(self, block: str, operands: list[Value]) -> bool:
        """Whether a phi merges the arms of one line, whose inputs were all there before it."""
        sources = [self._nodes.get(operand.text) for operand in operands]
        places = {source.place for source in sources if source} - {None}
        if block in self._flow.loops[block] or len(places) > 1:
            return False
        names: set[str] = set()
        for operand, source in zip(operands, sources, strict=True):
            names.update(source.inputs if source and source.inputs is not None else [operand.text])
        homes = [self._homes.get(name, block) for name in names]
        is_ready = all(home != block and self._flow.dominates(home, block) for home in homes)
        return is_ready and len(names) <= MAX_INPUTS


def _is_pure(instruction: Instruction) -> bool:
    if instruction.opcode != "call":
        return instruction.opcode not in _SINKS
    if instruction.ptx:
        return ptx_types(instruction) is not None
    if any(operand.type.kind == "pointer" for operand in instruction.operands):
        return False
    if name := intrinsic(instruction):
        return not name.startswith(_FOREIGN)
    return (instruction.callee or "").startswith(LIBRARY)


def _computes(instruction: Instruction) -> bool:
    if instruction.opcode == "call":
        return not intrinsic(instruction).startswith(_MOVES)
    return instruction.opcode in ("fptrunc", *_ALWAYS_FINITE) or flops(instruction) > 0
