"""Finds the addresses that lie alike across a warp: they differ by the same in all its lanes."""

from collections import Counter
from collections.abc import Hashable

from nvshim import Block, Function, Instruction, Value

# The part of a value that differs between lanes, as terms with their factors.
Pattern = frozenset[tuple[Hashable, int]]

_MOST_TERMS, _MOST_ROUNDS = 8, 4
_CASTS = ("addrspacecast", "ptrtoint", "inttoptr", "freeze", "sext", "zext")
_ARITHMETIC = ("and", "or", "xor", "shl", "lshr", "ashr", "trunc", *_CASTS)


class Patterns:
    """A loop's variable is taken to keep the pattern that it starts with, until disproved."""

    def __init__(self, function: Function) -> None:
        self.function, self._flow = function, function.control_flow()
        blocks = {block.label: block for block in function.blocks}
        self._code = [each for label in self._flow.order for each in blocks[label]]
        self._starts = {
            phi: ways[0]
            for loop in function.loops()
            for phi in (each for each in loop.header if each.opcode == "phi")
            if len(ways := [way for way in phi.incoming if way[1] not in loop.latches]) == 1
        }
        for left in range(_MOST_ROUNDS, -1, -1):
            self._known: dict[str, tuple[Pattern, Block]] = {}
            for each in (each for each in self._code if each.name):
                if (found := self._follow(each)) is None or len(found) > _MOST_TERMS:
                    found = _alone(each.value)
                self._known[each.value.text] = found, each.block
            kept = {phi: way for phi, way in self._starts.items() if self._is_steady(phi)}
            if kept == self._starts:
                break
            self._starts = kept if left > 1 else {}

    def of(self, value: Value, user: Block) -> Pattern:
        if value.text not in self._known:
            return frozenset() if self.function.is_uniform(value) else _alone(value)
        (found, block), loops = self._known[value.text], self._flow.loops
        # Lanes may have left its loop in different iterations.
        is_within = set(loops[block.label]) <= set(loops.get(user.label, ()))
        return found if is_within else _alone(value)

    def _is_steady(self, phi: Instruction) -> bool:
        return len({self.of(*way) for way in phi.incoming}) == 1

    def _follow(self, made: Instruction) -> Pattern | None:
        opcode = made.opcode
        if opcode == "phi":
            return self.of(*self._starts[made]) if made in self._starts else None
        if self.function.is_uniform(made.value):
            return frozenset()
        parts = [self.of(each, made.block) for each in made.operands]
        if opcode == "getelementptr":
            indices = ((self.of(index, made.block), scale) for index, scale in made.terms[1])
            return _sum((parts[0], 1), *indices)
        if opcode in ("add", "sub") or (opcode == "or" and "disjoint" in made.flags):
            return _sum((parts[0], 1), (parts[1], -1 if opcode == "sub" else 1))
        if opcode in ("mul", "shl") and (number := made.operands[1].integer) is not None:
            return _sum((parts[0], number if opcode == "mul" else 1 << number % 64))
        if opcode == "mul" and not all(parts):
            factor = made.operands[bool(parts[0])].text
            return frozenset(((term, factor), scale) for term, scale in parts[0] | parts[1])
        # An index that wraps at 32 bits in some lanes alone would be far out of bounds.
        if opcode in _CASTS and (opcode[1:] != "ext" or made.operands[0].type.bits >= 32):
            return parts[0]
        return frozenset() if opcode in _ARITHMETIC and not any(parts) else None


def _alone(value: Value) -> Pattern:
    return frozenset({(value.text, 1)})


def _sum(*parts: tuple[Pattern, int]) -> Pattern:
    total = Counter[Hashable]()
    for pattern, factor in parts:
        total.update({term: scale * factor for term, scale in pattern})
    return frozenset(each for each in total.items() if each[1])
