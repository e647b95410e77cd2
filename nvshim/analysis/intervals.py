"""The least and the greatest value that an integer or an offset has in any thread of a launch."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from nvshim.analysis.effects import MIN_MAX
from nvshim.analysis.flow import Flow
from nvshim.analysis.loops import Loop, loops
from nvshim.ir.model import Block, Instruction, Value

_DEPTH = 40  # operations: well within Python's stack
_SAME = ("sext", "trunc", "addrspacecast")


class Interval(NamedTuple):
    """Of signed numbers, with both ends included."""

    low: int
    high: int

    def plus(self, other: "Interval") -> "Interval":
        return Interval(self.low + other.low, self.high + other.high)

    def times(self, other: "Interval") -> "Interval":
        return hull(*(Interval(a * b, a * b) for a in self for b in other))


def hull(*parts: Interval) -> Interval:
    return Interval(min(each.low for each in parts), max(each.high for each in parts))


def _any(value: Value) -> Interval:
    half = 1 << (value.type.bits if value.type.kind == "integer" else 64) - 1
    return Interval(-half, half - 1)


class Intervals:
    """As they hold in one block. A pointer's is its offset from its origin."""

    def __init__(self, block: Block, registers: Mapping[str, int]) -> None:
        """`registers` has the number that each of these intrinsics stays below."""
        function = block.function
        self._types, self._definitions = function.module.types, function.definitions()
        self._registers, self._known = registers, dict[str, Interval]()
        self._loops = {each.header: each for each in function.get(loops)}
        self._is_irreducible = (flow := function.get(Flow)).is_irreducible
        self._guards: dict[str, list[tuple[str, Value]]] = {}
        for label in filter(lambda each: flow.dominates(each, block.label), flow.order[1:]):
            branch = flow.blocks[flow.predecessors[label][0]].terminator
            if flow.ways_in[label] == 1 and branch.opcode == "br" and branch.operands:
                for test, holds in self._tests(branch.operands[0], branch.successors[0] == label):
                    self._guard(test, holds)

    def _tests(self, condition: Value, holds: bool) -> Iterator[tuple[Instruction, bool]]:
        pending, both = [condition], "and" if holds else "or"
        for _, each in zip(range(_DEPTH), pending, strict=False):
            if (step := self._definitions.get(each.text)) is None:
                continue
            if step.opcode == "icmp" and step.operands[0].type.kind == "integer":
                yield step, holds
            elif step.opcode == both:
                pending += step.operands
            elif step.opcode == "select":
                test, if_true, if_false = step.operands
                rest, fixed = (if_true, if_false) if holds else (if_false, if_true)
                pending += (test, rest) * (fixed.text == ("false" if holds else "true"))

    def _guard(self, test: Instruction, holds: bool) -> None:
        predicate, (left, right) = test.predicate or "", test.operands
        sign, order = predicate[:-2], predicate[-2:]
        if sign:
            if (order[0] == "l") != holds:
                left, right = right, left
            end = "t" if (order[1] == "t") == holds else "e"
            self._guards.setdefault(left.text, []).append((f"{sign}l{end}", right))
            self._guards.setdefault(right.text, []).append((f"{sign}g{end}", left))

    def of(self, value: Value, depth: int = 0) -> Interval:
        if (number := value.integer) is not None:
            return Interval(number, number)
        if value.text not in self._known or not value.is_local:
            self._known[value.text] = anything = _any(value)  # what a cycle finds
            if depth < _DEPTH and value.is_local:
                found = self._computed(value, depth + 1) or anything
                fits = anything.low <= found.low and found.high <= anything.high
                self._known[value.text] = found if fits else anything
                self._narrow(value.text, depth + 1)
        return self._known[value.text]

    def _narrow(self, name: str, depth: int) -> None:
        for order, other in self._guards.get(name, ()):
            limit, is_strict = self.of(other, depth), order[2] == "t"
            low, high = self._known[name]
            if order[:2] == "sl" or (order[:2] == "ul" and limit.low >= 0):
                low, high = (
                    max(low, 0) if order[0] == "u" else low,
                    min(high, limit.high - is_strict),
                )
            elif order[:2] == "sg" or (order[:2] == "ug" and min(low, limit.low) >= 0):
                low = max(low, limit.low + is_strict)
            if low <= high:  # or else the block never runs
                self._known[name] = Interval(low, high)

    def _computed(self, value: Value, depth: int) -> Interval | None:
        step = self._definitions.get(value.text)
        if value.type.kind == "pointer" and step is None:
            return Interval(0, 0)
        if step is None or value.type.kind not in ("integer", "pointer") or value.type.bits == 1:
            return None
        if limit := self._registers.get(step.callee or ""):
            return Interval(0, limit - 1)
        if step.opcode == "phi" and (self._is_irreducible or step.block in self._loops):
            return None if self._is_irreducible else self._counter(step, depth)
        parts = [self.of(each, depth) for each in step.operands]
        if step.opcode == "getelementptr":
            steps = self._types.steps(step.named_type, (e.integer for e in step.operands[1:]))
            total = parts[0]
            for index, (scale, field) in zip(parts[1:], steps, strict=True):
                total = total.plus(index.times(Interval(scale, scale))).plus(Interval(field, field))
            return total
        if step.opcode in ("phi", "select"):
            return hull(*parts[step.opcode == "select" :])
        return _arithmetic(step, parts) if parts else None

    def _counter(self, phi: Instruction, depth: int) -> Interval | None:
        """One that rises until its latch's test fails."""
        loop: Loop = self._loops[phi.block]
        if not (test := loop.test) or len(loop.latches) != 1 or len(phi.incoming) != 2:
            return None
        (start, _), (carried, _) = sorted(phi.incoming, key=lambda e: e[1] == loop.latches[0].label)
        add = self._definitions.get(carried.text)
        if not (add and add.opcode == "add" and add.operands[0].text == phi.name):
            return None
        inside = {each.result for each in loop.instructions()}
        if test.counter.text not in (phi.name, add.name) or not inside.isdisjoint(
            (test.bound.text, add.operands[1].text)
        ):
            return None
        first, stride, bound = (self.of(e, depth) for e in (start, add.operands[1], test.bound))
        lag = stride.high * (test.counter.text == phi.name)
        if test.order == "ne":
            is_exact = all(each.low == each.high for each in (first, stride, bound))
            is_met = stride.high == 1 or (
                is_exact and not (bound.low - first.low) % (stride.low or 1)
            )
            is_bounded = is_met and first.high < bound.low
        else:
            is_bounded = test.order[0] == "l" and (
                test.sign == "s" or min(first.low, bound.low) >= 0
            )
        high = max(first.high, bound.high - (test.order != "le") + lag)
        is_sound = is_bounded and stride.low > 0 and high + stride.high <= _any(carried).high
        return Interval(first.low, high) if is_sound else None


def _arithmetic(step: Instruction, parts: list[Interval]) -> Interval | None:
    """As if nothing wrapped. The caller drops a result that does not fit."""
    first, last = parts[0], parts[-1]
    number = last.low if last.low == last.high else -1
    match step.opcode:
        case opcode if opcode in _SAME:
            return first
        case "zext":
            return first if first.low >= 0 else Interval(0, 2 ** step.operands[0].type.bits - 1)
        case "add":
            return first.plus(last)
        case "sub":
            return first.plus(Interval(-last.high, -last.low))
        case "mul":
            return first.times(last)
        case "shl" if 0 <= number < step.type.bits:
            return first.times(Interval(2**number, 2**number))
        case "or" | "xor" if min(first.low, last.low) >= 0:
            return Interval(0, first.high + last.high)
        case "and" if max(first.low, last.low) >= 0:
            return Interval(0, min(each.high for each in parts if each.low >= 0))
        case "lshr" | "ashr" if first.low >= 0 and 0 <= number < step.type.bits:
            return Interval(first.low >> number, first.high >> number)
        case "udiv" | "sdiv" if first.low >= 0 and number > 0:
            return Interval(first.low // number, first.high // number)
        case "urem" | "srem" if number > 0:
            return Interval(
                0 if first.low >= 0 or step.opcode == "urem" else 1 - number, number - 1
            )
        case "call" if step.calls(MIN_MAX[:2] if min(first.low, last.low) < 0 else MIN_MAX):
            extreme = min if step.calls(MIN_MAX[::2]) else max
            return Interval(extreme(first.low, last.low), extreme(first.high, last.high))
    return None
