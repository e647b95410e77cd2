"""Finds the floating-point values that each source line produces, and what it made them from.

A line is judged as a whole. Math functions, once inlined, and branches that became selects
compute NaN or Inf on the side all the time; only what leaves the line matters.
"""

from dataclasses import dataclass

from nvshim import Function, Instruction, Value
from nvshim.passes.tools.arithmetic import flops, intrinsic, is_float, ptx_types

MAX_INPUTS = 8  # they must stay in registers until the line's result has been tested
LIBRARY = ("__nv_", "__internal_")
_CARRIERS = frozenset({"bitcast", "insertelement", "insertvalue", "select", "phi"})
_SINKS = frozenset({"store", "ret", "atomicrmw", "cmpxchg", "load", "alloca", "br", "switch"})
_FINITE = frozenset({"sitofp", "uitofp"})
_LANE_EXCHANGES = ("shfl", "vote", "match", "redux", "read", "activemask", "tex", "tld4", "suld")
_IN_PLACE = ("mma", "wmma", "sust")

Place = tuple[str, int]


@dataclass(frozen=True)
class Number:
    """A value, and the floating-point type of its bits."""

    value: Value
    format: str


@dataclass(frozen=True)
class Site:
    """A result to test once `after` has run."""

    after: Instruction
    place: Place
    result: Number
    inputs: tuple[Number, ...]
    witness: Number | None = None  # a select that must have chosen the result


@dataclass(frozen=True)
class _Node:
    """A pure instruction, with all that it depends on within its line."""

    instruction: Instruction
    block: str
    place: Place | None
    format: str | None
    inputs: dict[str, Number] | None  # None if it also depends on bits of unknown meaning
    computes: bool


class FloatFlow:
    def __init__(self, function: Function) -> None:
        self._flow = function.control_flow()
        self._nodes: dict[str, _Node] = {}
        self._blocks: dict[str, str] = {}
        self._leaving: set[str] = set()
        self._guarded: list[tuple[_Node, str]] = []
        blocks = {block.label: block for block in function.blocks}
        for label in self._flow.order:
            for instruction in blocks[label]:
                self._read(instruction, label)

    def sites(self) -> dict[Instruction, list[Site]]:
        self._follow_carriers()
        found: dict[Instruction, list[Site]] = {}
        chosen = [(node, name) for node, name in self._guarded if name not in self._leaving]
        for at, name in [
            (n, name) for name, n in self._nodes.items() if name in self._leaving
        ] + chosen:
            node = self._nodes[name]
            if node.computes and node.format and node.inputs is not None:
                instruction = node.instruction
                place = node.place or (instruction.file, instruction.line)
                result = Number(instruction.value, node.format)
                witness = None if at is node else Number(at.instruction.value, node.format)
                site = Site(at.instruction, place, result, tuple(node.inputs.values()), witness)
                found.setdefault(at.instruction, []).append(site)
        return found

    def _follow_carriers(self) -> None:
        """A float also leaves its line inside an integer or a struct that does."""
        for name, node in reversed(self._nodes.items()):
            is_testable = node.format and node.inputs is not None
            if name in self._leaving and not is_testable and node.instruction.opcode in _CARRIERS:
                self._leaving.update(operand.text for operand in node.instruction.operands)

    def _read(self, instruction: Instruction, block: str) -> None:
        name = instruction.name
        operands = [operand for operand in instruction.operands if operand.text[0] == "%"]
        if name:
            self._blocks[name] = block
        node = self._node(instruction, block, operands) if name and _is_pure(instruction) else None
        if name and node:
            self._nodes[name] = node
        else:
            self._leaving.update(operand.text for operand in operands)

    def _node(self, instruction: Instruction, block: str, operands: list[Value]) -> _Node | None:
        opcode = instruction.opcode
        if opcode == "phi" and not self._joins_one_line(block, operands):
            return None
        type_ = instruction.type
        given, taken = ptx_types(instruction) or (type_.text if is_float(type_) else None, None)
        operands = [] if opcode in _FINITE else [o for o in operands if o.type.text != "i1"]
        place = self._place(instruction, operands)
        inputs: dict[str, Number] | None = {}
        computes = opcode in ("fptrunc", "call", *_FINITE) and not _only_moves(instruction)
        computes = computes or flops(instruction) > 0
        for operand in operands:
            source = self._nodes.get(operand.text)
            if source and source.inputs is not None and self._absorbs(source, place, inputs):
                inputs = None if inputs is None else inputs | source.inputs
                computes |= source.computes
                continue
            format_ = operand.type.text if is_float(operand.type) else taken
            format_ = format_ or (source.format if source else None)
            if inputs is not None:
                inputs = inputs | {operand.text: Number(operand, format_)} if format_ else None
            if opcode != "select" or not given:
                self._leaving.add(operand.text)
        node = _Node(instruction, block, place, given, inputs, computes)
        if opcode == "select" and given and inputs:
            self._guarded += [(node, o.text) for o in operands if self._is_input_node(o, inputs)]
        return node

    def _is_input_node(self, operand: Value, inputs: dict[str, Number]) -> bool:
        return operand.text in inputs and operand.text in self._nodes

    def _place(self, instruction: Instruction, operands: list[Value]) -> Place | None:
        """An instruction that the optimiser made up belongs to the line of its operands."""
        if instruction.opcode != "phi" and instruction.inlining:
            return instruction.file, instruction.line
        sources = (self._nodes.get(operand.text) for operand in operands)
        return next((source.place for source in sources if source and source.place), None)

    @staticmethod
    def _absorbs(source: _Node, place: Place | None, inputs: dict[str, Number] | None) -> bool:
        total = len({*(inputs or ()), *(source.inputs or ())})
        return source.place in (None, place) and total <= MAX_INPUTS

    def _joins_one_line(self, block: str, operands: list[Value]) -> bool:
        """Whether a phi merges the arms of one line, whose inputs were all there before it."""
        sources = [self._nodes.get(operand.text) for operand in operands]
        places = {source.place for source in sources if source} - {None}
        if block in self._flow.loops[block] or len(places) > 1:
            return False
        names: set[str] = set()
        for operand, source in zip(operands, sources, strict=True):
            names.update(source.inputs if source and source.inputs is not None else [operand.text])
        homes = (self._blocks.get(name, self._flow.order[0]) for name in names)
        return len(names) <= MAX_INPUTS and all(self._flow.dominates(at, block) for at in homes)


def _is_pure(instruction: Instruction) -> bool:
    if instruction.opcode != "call":
        return instruction.opcode not in _SINKS
    if instruction.ptx:
        return ptx_types(instruction) is not None
    if any(operand.type.kind == "pointer" for operand in instruction.operands):
        return False
    name = intrinsic(instruction)
    if name:
        return not name.startswith((*_LANE_EXCHANGES, *_IN_PLACE))
    return (instruction.callee or "").startswith(LIBRARY)


def _only_moves(instruction: Instruction) -> bool:
    moves = ("fabs", "copysign", "min", "max", "fmin", "fmax", "canonicalize")
    return intrinsic(instruction).startswith(moves)
