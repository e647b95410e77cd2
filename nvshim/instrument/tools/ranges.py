"""The least and the greatest address that an access has in a nest of loops, worked out before it.

Only what every iteration of counted loops does is followed. A looser range would often leave its
object, and so send correct programs down the slow path.
"""

from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from nvshim import Access, Builder, Function, Instruction, Loop, Value
from nvshim.instrument.tools.provenance import Provenance

_DEPTH = 32  # operations: well within Python's stack
_ANY = 256  # divides the steps of what does not change
_LONGEST_STRIDE = 2**36  # so that no range goes all the way round the addresses
_SAME = ("addrspacecast", "bitcast", "freeze", "ptrtoint", "inttoptr", "trunc")
_DIVISIONS = ("sdiv", "udiv", "lshr", "ashr")
_REMAINDERS = ("srem", "urem", "and")


class Unbounded(Exception):
    pass


class Range(NamedTuple):
    low: Value  # an i64, as is `high`
    high: Value
    step: int = _ANY  # a power of two that divides the distance between any two of its values
    loops: frozenset[str] = frozenset()  # with which it changes


@dataclass(frozen=True)
class _Counted:
    """A loop that only its header leaves, on a test of a counter."""

    loop: Loop
    counter: Instruction
    bound: Value
    order: str  # that holds while it goes on, such as "slt"
    is_unsigned: bool  # whether the test takes the counter to be so


@dataclass
class Ranges:
    function: Function
    provenance: Provenance
    nest: Loop
    place: Instruction  # the end of the nest's only entry
    conditions: list[Value] = field(default_factory=list)  # under which the ranges hold

    def __post_init__(self) -> None:
        self.build: Builder = self.place.before()
        self._flow = self.function.control_flow()
        self._inside = {
            each.name: each for block in self.nest.blocks for each in block if each.name
        }
        labels = {block.label for block in self.nest.blocks}
        inner = [each for each in self.function.loops() if each.header.label in labels]
        self._counted = {each.header.label: found for each in inner if (found := self._count(each))}
        self._ways = {e: e.incoming for each in inner for e in each.header if e.opcode == "phi"}
        self._copies: dict[str, Value | None] = {}
        self._ranges: dict[str, Range] = {}
        self._last: dict[str, Value] = {}

    def _count(self, loop: Loop) -> _Counted | None:
        labels, end = {block.label for block in loop.blocks}, loop.header.terminator
        exits = [at for at in labels for to in self._flow.successors[at] if to not in labels]
        test = (
            self._inside.get(end.operands[0].text) if end.opcode == "br" and end.operands else None
        )
        if (
            exits != [loop.header.label]
            or len(loop.latches) != 1
            or not test
            or test.opcode != "icmp"
        ):
            return None
        order, counter = test.flags[-1], self._inside.get(test.operands[0].text)
        is_unsigned = order[0] == "u"
        while counter and counter.opcode in ("sext", "zext"):
            is_unsigned |= counter.opcode == "zext"
            counter = self._inside.get(counter.operands[0].text)
        if not (counter and counter.opcode == "phi" and counter.block == loop.header):
            return None
        goes_on = self._flow.successors[loop.header.label][0] in labels
        if not goes_on or order in ("eq", "ne") or counter.type.kind != "integer":
            return None
        return _Counted(loop, counter, test.operands[1], order, is_unsigned)

    def around(self, access: Access) -> list[str] | None:
        """The headers of its loops, if it runs in each of their iterations."""
        label = access.block.label
        headers = self._flow.loops[label]
        headers = headers[headers.index(self.nest.header.label) :]
        for header in reversed(headers):
            counted = self._counted.get(header)
            if (
                not counted
                or label == header
                or not self._flow.dominates(label, counted.loop.latches[0].label)
            ):
                return None
            label = header
        return headers

    def before(self, value: Value, depth: int = 0) -> Value | None:
        """The value, if it is the same throughout the nest."""
        if (made := self._inside.get(value.text)) is None:
            return value
        if value.text not in self._copies:
            self._copies[value.text] = None
            is_safe = (
                made.opcode in (*_DIVISIONS, *_REMAINDERS) and (made.operands[1].integer or 0) > 0
            )
            if depth < _DEPTH and (made.is_pure or is_safe or self.provenance.reads_argument(made)):
                copies = {each: self.before(each, depth + 1) for each in made.operands}
                known = {old: new for old, new in copies.items() if new}
                if len(known) == len(copies):
                    self._copies[value.text] = made.copy_before(self.place, known)
        return self._copies[value.text]

    def of(self, value: Value, around: list[str], depth: int = 0) -> Range:
        """Within the loops of these headers. Raises Unbounded."""
        if value.type.kind not in ("integer", "pointer") or depth > _DEPTH:
            raise Unbounded
        if value.text not in self._ranges or not value.is_local:
            if exact := self.before(value):
                found = self._constant(exact)
            else:
                found = self._follow(self._inside[value.text], around, depth + 1)
            self._ranges[value.text] = found
        if not self._ranges[value.text].loops.issubset(around):  # it is used after its loop
            raise Unbounded
        return self._ranges[value.text]

    def _follow(self, made: Instruction, around: list[str], depth: int) -> Range:
        opcode, build = made.opcode, self.build
        if opcode == "phi":
            return self._induction(made, around, depth)
        if not made.is_pure and opcode not in (*_DIVISIONS, *_REMAINDERS):
            raise Unbounded
        first = self.of(made.operands[0], around, depth)
        number = made.operands[-1].integer or 0
        if opcode in _SAME:
            return first
        if opcode in ("sext", "zext"):
            return self._fitting(first, made.operands[0], is_signed=opcode == "sext")
        if opcode == "getelementptr":
            return self._sum(first, self._offset(made, around, depth))
        if opcode == "shl" and 0 < number < 31:
            return self._scaled(first, self._constant(2**number), 2**number)
        if opcode in ("add", "sub", "mul"):
            second = self.of(made.operands[1], around, depth)
            if opcode == "add":
                return self._sum(first, second)
            if opcode == "mul":
                term, factor = (first, second) if first.loops else (second, first)
                return self._scaled(term, factor, number)
            if first.loops.isdisjoint(second.loops):
                return self._sum(
                    first,
                    second._replace(low=build.sub(0, second.high), high=build.sub(0, second.low)),
                )
        if opcode in (*_DIVISIONS, *_REMAINDERS) and number > 0:
            if opcode in ("sdiv", "srem", "ashr"):
                self._fitting(first, made.operands[0], is_signed=True)
            low, high, _, loops = self._fitting(first, made.operands[0], is_signed=False)
            if opcode in _DIVISIONS:
                divisor = 2 ** min(number, 62) if opcode.endswith("shr") else number
                return Range(
                    build.div(low, divisor, signed=False),
                    build.div(high, divisor, signed=False),
                    1,
                    loops,
                )
            most = number - (opcode != "and")
            return Range(
                self._constant(0).low,
                build.select(build.compare(high, "<", most), high, most),
                1,
                loops,
            )
        raise Unbounded

    def _constant(self, value: Value | int) -> Range:
        wide = self.build.convert(value, "i64")
        return Range(wide, wide)

    def _offset(self, address: Instruction, around: list[str], depth: int) -> Range:
        constant, terms = address.terms
        parts = (
            self._scaled(
                self._fitting(self.of(index, around, depth), index, True),
                self._constant(scale),
                scale,
            )
            for index, scale in terms
        )
        return reduce(self._sum, parts, self._constant(constant))

    def _sum(self, one: Range, other: Range) -> Range:
        ends = self.build.add(one.low, other.low), self.build.add(one.high, other.high)
        return Range(*ends, min(one.step, other.step), one.loops | other.loops)

    def _scaled(self, term: Range, factor: Range, number: int = 0) -> Range:
        """`number` is the factor, if that is a constant."""
        build = self.build
        if term.loops and not 0 < abs(number) < 2**16:
            for each in (factor.high, term.high) if factor.loops else (factor.low,):
                shifted = build.add(each, _LONGEST_STRIDE)
                self.conditions.append(build.compare(shifted, "<", 2 * _LONGEST_STRIDE, False))
        if factor.loops:
            self.conditions += [build.compare(each.low, ">=", 0) for each in (term, factor)]
            return Range(
                build.mul(term.low, factor.low),
                build.mul(term.high, factor.high),
                1,
                term.loops | factor.loops,
            )
        first, last = build.mul(term.low, factor.low), build.mul(term.high, factor.low)
        rises = build.compare(factor.low, ">=", 0)
        step = min(term.step * (number & -number or 1), _ANY)
        return Range(
            build.select(rises, first, last), build.select(rises, last, first), step, term.loops
        )

    def _fitting(self, found: Range, value: Value, is_signed: bool) -> Range:
        """Sums and products may wrap on the way, but not where a narrow result is looked at."""
        if found.loops and (value.type.bits < 64 or not is_signed):
            half = 2 ** (min(value.type.bits, 63) - 1)
            self.conditions.append(self.build.compare(found.low, ">=", -half * is_signed))
            self.conditions.append(self.build.compare(found.high, "<", half * (2 - is_signed) - 1))
        return found

    def _increment(
        self, phi: Instruction, around: list[str], depth: int
    ) -> tuple[Value, Range, int]:
        """Its first value, what each iteration adds, and that as a number if it is a constant."""
        counted = self._counted.get(phi.block.label)
        if not counted or len(ways := self._ways[phi]) != 2:
            raise Unbounded
        (start, _), (carried, _) = sorted(ways, key=lambda way: way[1] == counted.loop.latches[0])
        made = self._inside.get(carried.text)
        if not made or made.opcode not in ("add", "getelementptr") or made.operands[0] != phi.value:
            raise Unbounded
        if made.opcode == "add":
            step, number = self.of(made.operands[1], [], depth), made.operands[1].integer or 0
            return start, step._replace(step=number & -number or 1), number
        constant, terms = made.terms
        parts = [each & -each for each in (constant, *(scale for _, scale in terms)) if each]
        return start, self._offset(made, [], depth)._replace(step=min(parts, default=1)), 0

    def last_iteration(self, header: str, around: list[str], depth: int = 0) -> Value:
        """Counted from 0, and negative if the loop never runs."""
        if header not in self._last:
            counted, build, outer = (
                self._counted[header],
                self.build,
                around[: around.index(header)],
            )
            start, step, number = self._increment(counted.counter, around, depth)
            first, bound = (self.of(each, outer, depth) for each in (start, counted.bound))
            if first.loops or bound.loops:
                raise Unbounded
            rises, is_strict = counted.order[1] == "l", counted.order[2] == "t"
            distance = build.sub(
                build.sub(*((bound.low, first.low) if rises else (first.low, bound.low))), is_strict
            )
            stride = step.low if rises else build.sub(0, step.low)
            # So that the counter neither wraps, nor passes for a huge number in an unsigned test.
            beyond = build.add(build.add(bound.low, step.low), is_strict * (-1 if rises else 1))
            ends = first.low, bound.low, beyond
            most = 2 ** (min(counted.counter.type.bits, 32) - 1)
            lowest = 0 if counted.is_unsigned else -most
            self.conditions += [
                build.compare(build.sub(e, lowest), "<", most - lowest, signed=False) for e in ends
            ]
            self.conditions.append(is_moving := build.compare(stride, ">", 0))
            divisor = build.convert(abs(number) or build.select(is_moving, stride, 1), "i32")
            narrow = build.div(build.convert(distance, "i32"), divisor, signed=False)
            count = build.convert(narrow, "i64", signed=False)
            self._last[header] = build.select(build.compare(distance, "<", 0), -1, count)
        return self._last[header]

    def _induction(self, phi: Instruction, around: list[str], depth: int) -> Range:
        if (header := phi.block.label) not in around:
            raise Unbounded
        start, step, number = self._increment(phi, around, depth)
        rounds = Range(
            self._constant(0).low,
            self.last_iteration(header, around, depth),
            1,
            frozenset({header}),
        )
        travelled = self._scaled(rounds, step, number)._replace(step=step.step)
        return self._sum(self.of(start, around, depth), travelled)
