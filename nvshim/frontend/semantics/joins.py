"""Keeps the joins at which the lanes of a warp meet again, where they can tell.

    while (!done) { if (turn == lane) { turn = lane + 1; done = true; } }

For one thread the arm may as well follow the loop, and LLVM moves it there. The first lane then
waits at the loop's end for the others, which wait for it. Likewise LLVM merges the arms of
`for (i...) if (i == lane) *p += 1`. A convergent compiler barrier at the join stops both, since
nothing may copy it.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from functools import cached_property

from nvshim.analysis import effects, inline_ptx, synchronisation
from nvshim.analysis.flow import ControlFlow
from nvshim.analysis.spaces import Spaces
from nvshim.frontend.semantics.ordering import BARRIER
from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Function, Instruction, Module, Value
from nvshim.ir.types import AddressSpace

_MAY_OBSERVE = re.compile(r" (?:volatile|atomic|cmpxchg|asm)|@llvm\.nvvm\.(?:activemask|atomic)")
_OBSERVING_PTX = re.compile(r"activemask|atom|(?:ld|st)\..*(?:volatile|relaxed|acquire|release)")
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
        body = function.body or ""
        if _MAY_OBSERVE.search(body) or any(map(known.get, graph.callees[name])):
            found = {e: level for e in function.instructions() if (level := _observes(e, known))}
            known[name] = max(found.values(), default=_Observes.NO)
        else:
            found = {}
        may_take_turns = any(f" {each} " in body for each in ("load", "store")) and (
            "icmp eq" in body or "icmp ne" in body
        )
        if " br i1 " in body and (found or may_take_turns):
            _Joins(function, {each.block.label for each in found}).mark()


def _observes(instruction: Instruction, known: dict[str, _Observes]) -> _Observes:
    if instruction.opcode != "call":
        if not synchronisation.is_ordered_access(instruction):
            return _Observes.NO
        level = _Observes.YES if instruction.opcode in ("load", "store") else _Observes.BY_RESULT
    elif callee := instruction.callee:
        is_builtin = callee.startswith(_OBSERVING_INTRINSICS)
        level = _Observes.BY_RESULT if is_builtin else known.get(callee, _Observes.NO)
    else:
        opcodes = inline_ptx.opcodes((instruction.call.assembly or [""])[0])
        if not any(map(_OBSERVING_PTX.match, opcodes)):
            return _Observes.NO
        level = _Observes.BY_RESULT if instruction.result else _Observes.YES
    return _use_of(instruction) if level == _Observes.BY_RESULT else level


def _use_of(instruction: Instruction) -> _Observes:
    users = instruction.block.function.users(instruction.result) if instruction.result else []
    levels = (
        _use_of(each)
        if each.opcode in _CONVERSIONS
        else _Observes.BY_RESULT
        if each.opcode == "ret"
        else _Observes.YES
        for each in users
    )
    return max(levels, default=_Observes.NO)


class _Joins:
    def __init__(self, function: Function, observers: set[str]) -> None:
        self._function, self._observers = function, observers
        self._blocks = {block.label: block for block in function.blocks}
        self._flow = ControlFlow({label: each.successors for label, each in self._blocks.items()})

    @cached_property
    def _definitions(self) -> Mapping[str, Instruction]:
        return self._function.definitions()

    @cached_property
    def _spaces(self) -> Spaces:
        return Spaces(self._function)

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
        for label, sources in flow.predecessors.items():
            back = [each for each in sources if flow.dominates(label, each)]
            forward = [each for each in sources if each not in back]
            pending = [each for ways in (back, forward) if len(ways) > 1 for each in ways]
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
            if not (each.callee or "").startswith("llvm.lifetime.")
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
        branch = self._blocks[label].instructions[-1]
        if branch.opcode != "br" or len(targets := branch.successors) != 2:
            return None
        test, is_negated = self._definitions.get(branch.operands[0].text), False
        while test and test.opcode == "xor" and test.operands[1].text == "true":
            test, is_negated = self._definitions.get(test.operands[0].text), not is_negated
        if not test or test.opcode != "icmp" or test.operation.flags[-1] not in ("eq", "ne"):
            return None
        return test, targets[(test.operation.flags[-1] == "ne") != is_negated]

    def _updates_common_word(self, label: str) -> bool:
        """In global memory. `warps` sees to shared memory."""
        accesses = [each for each in self._blocks[label] if each.opcode in ("load", "store")]
        if len(self._flow.predecessors[label]) > 1 or len({e.opcode for e in accesses}) < 2:
            return False
        kinds = {
            each.opcode
            for each in accesses
            if self._spaces.of(pointer := each.pointer) <= AddressSpace.GLOBAL
            if not any(map(self._is_lane, self._sources([pointer])))
        }
        return len(kinds) == 2

    def _sources(self, values: Iterable[Value]) -> set[str]:
        """The phis, parameters, loads and calls that they are computed from."""
        seen, pending = set(), [each.text for each in values]
        while pending:
            if (name := pending.pop())[0] == "%" and name not in seen:
                seen.add(name)
                if (step := self._definitions.get(name)) and step.opcode in _COMPUTED:
                    pending += [each.text for each in step.operands]
        steps = {name: self._definitions.get(name) for name in seen}
        return {n for n, e in steps.items() if not e or e.opcode in ("phi", "load", "call")}

    def _is_lane(self, name: str) -> bool:
        step = self._definitions.get(name)
        return bool(step and (step.callee or "").startswith(_LANE))

    def _may_be_lane(self, name: str) -> bool:
        if (step := self._definitions.get(name)) is None:
            return not self._function.is_kernel
        is_opaque = step.opcode == "call" and not (step.callee or "").startswith("llvm.")
        return is_opaque or self._is_lane(name)
