"""Keeps the joins at which the lanes of a warp meet again, where they can tell.

    while (!done) { if (turn == lane) { turn = lane + 1; done = true; } }

For one thread the arm may as well follow the loop, and LLVM moves it there. The first lane then
waits at the loop's end for the others, which wait for it. Likewise LLVM merges the arms of
`for (i...) if (i == lane) *p += 1`. A convergent compiler barrier at the join stops both, since
nothing may copy it.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cached_property

from nvshim.analysis import effects, inline_ptx, synchronisation
from nvshim.analysis.flow import Flow
from nvshim.analysis.spaces import Spaces
from nvshim.frontend.semantics.ordering import BARRIER
from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Function, Instruction, Module, Value
from nvshim.ir.types import AddressSpace
from nvshim.support.graph import reachable

_ORDERED_PTX = frozenset({"volatile", "relaxed", "acquire", "release"})
_OBSERVING_INTRINSICS = ("llvm.nvvm.activemask", "llvm.nvvm.atomic.")
_LANE = ("llvm.nvvm.read.ptx.sreg.tid.", "llvm.nvvm.read.ptx.sreg.laneid")
_CONVERSIONS = ("bitcast", "trunc", "zext", "sext", "extractvalue")
_COMPUTED = effects.ARITHMETIC | {"phi", "urem", "srem", "udiv", "sdiv", "ptrtoint", "inttoptr"}


class _Observes(IntEnum):
    """Whether code can tell what the other lanes have done so far."""

    NO = 0
    BY_RESULT = 1  # as an atomic update, unless its result is dropped
    YES = 2


def keep_joins(module: Module) -> None:
    """Takes IR with locals in registers, on which SimplifyCFG has not run."""
    graph, known = CallGraph(module), dict[str, _Observes]()
    for name in reversed(graph.callers_first(graph.callees)):
        function = module.functions[name]
        suspects = synchronisation.ordered_accesses(function) + function.assembly()
        suspects += function.calls(*_OBSERVING_INTRINSICS, *filter(known.get, graph.callees[name]))
        found = {each: level for each in suspects if (level := _observes(each, known))}
        known[name] = max(found.values(), default=_Observes.NO)
        if len(function.blocks) > 1 and (found or function.find("store")):
            _Joins(function, {each.block.label for each in found}).mark()


def _observes(instruction: Instruction, known: dict[str, _Observes]) -> _Observes:
    if assembly := instruction.assembly:
        if not any(map(_is_observing_ptx, inline_ptx.opcodes(assembly.template))):
            return _Observes.NO
        level = _Observes.BY_RESULT if instruction.result else _Observes.YES
    elif instruction.opcode in effects.ATOMICS or instruction.calls(_OBSERVING_INTRINSICS):
        level = _Observes.BY_RESULT
    elif instruction.opcode == "call":
        level = known.get(instruction.callee or "", _Observes.NO)
    else:  # a volatile or atomic load or store
        level = _Observes.YES
    return _use_of(instruction) if level == _Observes.BY_RESULT else level


def _is_observing_ptx(opcode: str) -> bool:
    root, *modifiers = opcode.split(".")
    is_ordered = root in ("ld", "st") and not _ORDERED_PTX.isdisjoint(modifiers)
    return is_ordered or root in ("activemask", "atom")


def _use_of(instruction: Instruction) -> _Observes:
    def level(user: Instruction) -> _Observes:
        if user.opcode in _CONVERSIONS:
            return _use_of(user)
        return _Observes.BY_RESULT if user.opcode == "ret" else _Observes.YES

    return max(map(level, instruction.users), default=_Observes.NO)


class _Joins:
    def __init__(self, function: Function, observers: set[str]) -> None:
        self._function, self._observers = function, observers
        self._flow, self._definitions = function.get(Flow), function.definitions()
        self._blocks = self._flow.blocks

    @cached_property
    def _spaces(self) -> Spaces:
        return self._function.get(Spaces)

    def mark(self) -> None:
        loops, turns = self._flow.loops, self._turns()
        watched = {header for label in self._observers for header in loops.get(label, ())}
        # As in `while (!try_once());`
        is_called = self._function.result.text != "void" and bool(self._observers)
        for label, arms in self._joins() if turns or self._observers else ():
            is_watched = loops[label][-1] in watched if loops[label] else is_called
            if arms & (turns | self._observers) or (is_watched and self._has_effects(arms)):
                block = self._blocks[label]
                block.instructions[len(block.phis)].insert_before(f"{BARRIER} convergent")

    def _joins(self) -> Iterator[tuple[str, set[str]]]:
        """Each with the blocks that some lanes run on the way to it, and others do not."""
        flow = self._flow
        for label in flow.order:
            groups = flow.latches(label), flow.entries(label)
            pending = [each for ways in groups if len(ways) > 1 for each in ways]
            arms = set()
            while pending:
                if (each := pending.pop()) not in arms and not flow.dominates(each, label):
                    arms.add(each)
                    pending += flow.predecessors[each]
            if arms:
                yield label, arms

    def _has_effects(self, labels: Iterable[str]) -> bool:
        return any(
            self._is_outside(each)
            if each.opcode == "store"
            else effects.effect(each) is effects.Effect.WRITE
            for label in labels
            for each in self._blocks[label]
            if not each.calls("llvm.lifetime.")
        )

    def _is_outside(self, access: Instruction) -> bool:
        return self._spaces.of(access.pointer) != AddressSpace.LOCAL

    def _turns(self) -> set[str]:
        """The blocks in which some lanes update a common word, as others do later."""
        changing, fixed = set(), dict[str, int | None]()
        for label in self._flow.order:
            if not (found := self._equality(label)) or not self._updates_common_word(found[1]):
                continue
            test, arm = found
            sources = self._sources(test.operands)
            if not any(map(self._may_be_lane, sources)):
                continue
            numbers = [each.integer for each in test.operands if each.integer is not None]
            phis = (self._definitions.get(each) for each in sources)
            if not numbers or any(e and e.block.label in self._flow.loops[label] for e in phis):
                changing.add(arm)
            else:
                fixed[arm] = numbers[0]
        return changing | (fixed.keys() if len(set(fixed.values())) > 1 else set())

    def _equality(self, label: str) -> tuple[Instruction, str] | None:
        """The test that ends a block, and the block that follows if its two sides are equal."""
        branch = self._blocks[label].terminator
        if branch.opcode != "br" or len(targets := branch.successors) != 2:
            return None
        test, is_negated = self._definitions.get(branch.operands[0].text), False
        while test and test.opcode == "xor" and test.operands[1].text == "true":
            test, is_negated = self._definitions.get(test.operands[0].text), not is_negated
        if not test or test.opcode != "icmp" or test.predicate not in ("eq", "ne"):
            return None
        return test, targets[(test.predicate == "ne") != is_negated]

    def _updates_common_word(self, label: str) -> bool:
        """In global memory. `warps` sees to shared memory."""
        accesses = [each for each in self._blocks[label] if each.opcode in ("load", "store")]
        if len(self._flow.predecessors[label]) > 1 or len({e.opcode for e in accesses}) < 2:
            return False
        kinds = {
            each.opcode
            for each in accesses
            if self._spaces.of(each.pointer) in (AddressSpace.GENERIC, AddressSpace.GLOBAL)
            if not any(map(self._is_lane, self._sources([each.pointer])))
        }
        return len(kinds) == 2

    def _sources(self, values: Iterable[Value]) -> set[str]:
        """The phis, parameters, loads and calls that they are computed from."""

        def operands(value: Value) -> Iterable[Value]:
            step = self._definitions.get(value.text)
            return step.operands if step and step.opcode in _COMPUTED else ()

        names = [each.text for each in reachable(values, operands) if each.is_local]
        steps = {name: self._definitions.get(name) for name in names}
        return {n for n, e in steps.items() if not e or e.opcode in ("phi", "load", "call")}

    def _is_lane(self, name: str) -> bool:
        step = self._definitions.get(name)
        return bool(step and step.calls(_LANE))

    def _may_be_lane(self, name: str) -> bool:
        if (step := self._definitions.get(name)) is None:
            return not self._function.is_kernel
        is_opaque = step.opcode == "call" and not step.calls("llvm.")
        return is_opaque or self._is_lane(name)
