"""Whether a kernel may wait for another block, which must then be resident at the same time."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache

from nvshim.backend.call_graph import INDIRECT, PtxCallGraph, instructions
from nvshim.backend.loops import body_and_loops
from nvshim.formats import ptx
from nvshim.formats.ptx.operands import Address, Group, Name, Negated, Operand
from nvshim.formats.ptx.statements import Instruction
from nvshim.support.graph import reachable

# Loads that a compiler repeats, and that need not be served from the multiprocessor's own cache.
_FRESH = frozenset({"volatile", "relaxed", "acquire", "mmio", "cv", "cg", "cs", "lu"})
_FRESH |= {"L1::no_allocate"}
_WIDE_SCOPES = frozenset({"gl", "cluster", "gpu", "sys"})
# Only a body with one of these words is worth parsing.
_HINT = re.compile(r"atom|\bred\.|multimem|membar|fence|nanosleep|%envreg")
_LOAD_HINT = re.compile(rf"\.(?:{'|'.join(sorted(_FRESH))})\b")


class Waits:
    """Errs towards yes, which at worst holds a kernel to the registers of nvcc's."""

    def __init__(self, graph: PtxCallGraph) -> None:
        self._graph = graph
        self.polls = cache(self._find_polls)

    def may_wait(self, kernel: str) -> bool:
        graph = self._graph
        names = reachable([kernel], graph.possible_callees)
        if any(graph.is_unknown(name) and name != INDIRECT for name in names):
            return True  # another unit may do anything
        polling = {name for name in names if name in graph.defined and self.polls(name)}
        if not polling or any(True in self.polls(name) for name in polling):
            return bool(polling)
        repeated = [name for name in names if graph.is_recursive(name) or name == INDIRECT]
        for name in filter(graph.calls, names):
            looped = (each for each, in_loop in _with_loops(graph.defined[name]) if in_loop)
            repeated += filter(None, map(graph.callee, looped))
        return not polling.isdisjoint(reachable(repeated, graph.possible_callees))

    def _find_polls(self, name: str) -> set[bool]:
        """For each instruction that may see another block's progress, whether it is repeated."""
        function = self._graph.defined[name]
        if not (_HINT.search(function.text) or _LOAD_HINT.search(function.text)):
            return set()
        uses = Counter(word for each in instructions(function) for word in _names(*each.operands))
        # Cooperative groups find the grid's barrier through the driver's registers.
        if any(word.startswith("%envreg") for word in uses):
            return {True}
        body, loops = body_and_loops(function)
        if any(_reads_again(body[loop]) for loop in loops):
            return {True}
        return {in_loop for each, in_loop in _with_loops(function) if _is_poll(each, uses)}


def _reads_again(loop: list[Instruction]) -> bool:
    """Whether it stores nothing, and yet loads the same place in each round."""
    if any(each.opcode.startswith("st.") for each in loop):
        return False
    results = (each.operands[0] for each in loop if each.operands)
    written = {*_names(*(each for each in results if not isinstance(each, Address)))}
    loads = (each for each in loop if each.opcode.startswith("ld.") and not _is_near(each))
    return any(written.isdisjoint(_names(each.operands[1])) for each in loads)


def _is_near(access: Instruction) -> bool:
    """Whether no other block can write its space."""
    spaces = (each.partition("::")[0] for each in access.opcode.split("."))
    return any(each in ("shared", "local", "param", "const") for each in spaces)


def _is_poll(instruction: Instruction, uses: Counter[str]) -> bool:
    operation, *modifiers = instruction.opcode.split(".")
    if _is_near(instruction):
        return False
    if operation == "atom":  # whose result is looked at
        return any(uses[name] > 1 for name in _names(instruction.operands[0]))
    if operation == "ld":
        return "nc" not in modifiers and not _FRESH.isdisjoint(modifiers)
    if operation in ("membar", "fence"):
        return not _WIDE_SCOPES.isdisjoint(modifiers)
    return operation == "nanosleep" or (operation == "multimem" and "ld_reduce" in modifiers)


def _names(*operands: Operand) -> Iterator[str]:
    for operand in operands:
        match operand:
            case Name(text) | Negated(_, Name(text)) if text != "_":
                yield text
            case Address(base, rest):
                yield from _names(base, *rest)
            case Group(_, items):
                yield from _names(*items)


def _with_loops(function: ptx.Function) -> Iterator[tuple[Instruction, bool]]:
    """Each instruction, and whether a branch leads back across it, as one must in any cycle."""
    body, loops = body_and_loops(function)
    loops += [slice(0, at) for at, each in enumerate(body, 1) if each.opcode.startswith("brx")]
    repeated = [False] * len(body)
    for loop in loops:
        repeated[loop] = [True] * (loop.stop - loop.start)
    return zip(body, repeated, strict=True)
