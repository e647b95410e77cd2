"""The proved distance of a value from one lane of a warp to the next."""

from nvshim.analysis.effects import ARITHMETIC, DIVISIONS, REGISTER
from nvshim.analysis.flow import Flow
from nvshim.analysis.uniformity import SAME_IN_BLOCK
from nvshim.ir.model import Block, Function, Instruction, Value
from nvshim.ir.types import AddressSpace

OTHER_LANES = 31
_SAME_FOR_ALL = (AddressSpace.GLOBAL, AddressSpace.CONSTANT, AddressSpace.PARAM)
_CASTS = ("sext", "zext", "trunc", "addrspacecast", "ptrtoint", "inttoptr", "freeze")
_DEPTH = 40  # operations: well within Python's stack


class Lanes:
    def __init__(self, function: Function) -> None:
        self._function, self._definitions = function, function.definitions()
        self._flow = function.get(Flow)
        self._known: dict[tuple[str, tuple[str, ...]], int | None] = {}

    def step(self, name: str, block: Block) -> int | None:
        """N if lanes that run the block together have `N * threadIdx.x` plus one common value.

        An index of 32 bits or more is taken not to wrap between two lanes.
        """
        loops = self._flow.loops.get(block.label)
        return None if loops is None else self._step(name, tuple(loops), 0)

    def may_overlap(self, base: str, block: Block, extent: int) -> bool:
        """Whether so many bytes from a pointer may be partly the same in two lanes."""
        step = self.step(base, block)
        return step is None or 0 < abs(step) < extent

    def _step(self, name: str, loops: tuple[str, ...], depth: int) -> int | None:
        if not (source := self._definitions.get(name)):
            return 0 if self._function.is_kernel or not name.startswith("%") else None
        if (name, loops) not in self._known:
            self._known[name, loops] = None
            if depth < _DEPTH:
                self._known[name, loops] = self._compute(source, loops, depth + 1)
        return self._known[name, loops]

    def _compute(self, source: Instruction, loops: tuple[str, ...], depth: int) -> int | None:
        opcode, operands = source.opcode, source.operands
        if source.callee == f"{REGISTER}tid.x":
            return 1
        if opcode == "phi":
            return self._counter(source, loops, depth)
        steps = [s for e in operands if (s := self._step(e.text, loops, depth)) is not None]
        if len(steps) < len(operands):
            return None
        if not any(steps):
            return 0 if _follows_operands(source) else None
        constant = operands[-1].integer
        if opcode in ("add", "sub") or (opcode == "or" and "disjoint" in source.flags):
            return steps[0] - steps[1] if opcode == "sub" else sum(steps)
        if opcode in ("mul", "shl") and constant is not None:
            return steps[0] * (constant if opcode == "mul" else 1 << constant % 64)
        if opcode == "getelementptr":
            terms = source.module.types.steps(source.named_type, (e.integer for e in operands[1:]))
            return steps[0] + sum(s * scale for s, (scale, _) in zip(steps[1:], terms, strict=True))
        is_wide = min(source.type.bits, operands[0].type.bits) >= 32
        return steps[0] if opcode in _CASTS and is_wide else None

    def _counter(self, phi: Instruction, loops: tuple[str, ...], depth: int) -> int | None:
        """Within its loop, lanes are at one iteration. After it, they may have left at any."""
        header = phi.block.label
        if header not in loops or len(phi.incoming) != 2:
            return None
        latches, own = self._flow.latches(header), tuple(self._flow.loops[header])
        (start, _), (carried, _) = sorted(phi.incoming, key=lambda way: way[1] in latches)
        if len(latches) != 1 or not self._advances_alike(carried, phi, own, depth):
            return None
        return self._step(start.text, own[:-1], depth)

    def _advances_alike(
        self, value: Value, phi: Instruction, loops: tuple[str, ...], depth: int
    ) -> bool:
        """Whether the value is the phi plus terms that are the same in every lane."""
        source = self._definitions.get(value.text)
        if not source or source.opcode not in ("add", "getelementptr") or depth > _DEPTH:
            return source is phi
        varying = [each for each in source.operands if self._step(each.text, loops, depth) != 0]
        return len(varying) == 1 and self._advances_alike(varying[0], phi, loops, depth + 1)


def _follows_operands(source: Instruction) -> bool:
    if source.opcode == "load":
        return not source.flags and source.pointer.type.address_space in _SAME_FOR_ALL
    is_pure = source.opcode in ARITHMETIC or source.opcode in (*DIVISIONS, *_CASTS)
    return is_pure or source.calls(SAME_IN_BLOCK)
