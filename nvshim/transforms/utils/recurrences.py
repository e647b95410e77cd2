"""A loop's addresses as `start + step * iteration`, worked out by code that runs before the loop.

Sums and products are exact in their own width, wrapping or not. Whatever else must hold, such as
that an index does not wrap before it is widened, becomes one of the `conditions`.
"""

from typing import NamedTuple

from nvshim.analysis.loops import Loop
from nvshim.ir.model import Instruction, Type, Value
from nvshim.ir.types import I32, I64, PTR

_DEPTH = 24  # operations: well within Python's stack


class NotAffine(Exception):
    """Its message says what has no such form."""


class Recurrence(NamedTuple):
    start: str
    step: str = "0"


class Recurrences:
    """For a loop with one entry, which only its one latch leaves."""

    def __init__(self, loop: Loop, prefix: str) -> None:
        self.lines: list[str] = []  # the code so far, whose names start with `prefix`
        self.conditions: list[str] = []
        self._loop, self._prefix = loop, prefix
        self._types = loop.header.function.module.types
        self._inside = {each.result: each for each in loop.instructions() if each.result}
        self._known: dict[str, Recurrence] = {}
        self._wide_last = ""
        self.counts_by_constant = False
        self.last = self._last_iteration()  # an i32, and no less than the real one

    def emit(self, body: str) -> str:
        self.lines.append(f"{(name := f'{self._prefix}.{len(self.lines)}')} = {body}")
        return name

    def require(self, test: str) -> None:
        self.conditions.append(self.emit(test))

    def ends(self, pointer: Value) -> tuple[str, str]:
        """The generic address in the first iteration and in the last. The rest lie between."""
        start, step = self.of(pointer)
        if step == "0":
            return start, start
        self._require_fit(step, "sext")  # so that no product overflows
        return start, self._at_last(start, step)

    def of(self, value: Value, depth: int = 0) -> Recurrence:
        if value.integer is not None:
            return Recurrence(value.text)
        if value.text not in self._known:
            if depth > _DEPTH or value.type.kind not in ("integer", "pointer"):
                raise NotAffine("an address is too involved")
            source = self._inside.get(value.text)
            self._known[value.text] = (
                self._follow(source, depth + 1) if source else Recurrence(self._invariant(value))
            )
        return self._known[value.text]

    def _invariant(self, value: Value) -> str:
        """Frozen, since an access that never runs may have poison for an address."""
        if value.type.kind == "integer":
            return self.emit(f"freeze {value}")
        if value.type.address_space:
            return self._invariant(Value(PTR, self.emit(f"addrspacecast {value} to ptr")))
        return self.emit(f"freeze i64 {self.emit(f'ptrtoaddr {value} to i64')}")

    def _follow(self, source: Instruction, depth: int) -> Recurrence:
        opcode, operands, kind = source.opcode, source.operands, _number(source.type)
        if opcode == "phi" and source.block is self._loop.header and len(operands) == 2:
            latch = self._loop.latches[0].label
            (start, _), (carried, _) = sorted(source.incoming, key=lambda way: way[1] == latch)
            return Recurrence(self.of(start).start, self._increment(carried, source, depth))
        if opcode == "getelementptr":
            return self._sum("add", I64, self.of(operands[0], depth), self._offset(source, depth))
        if opcode == "addrspacecast":
            return self.of(operands[0], depth)
        if opcode in ("sext", "zext") and kind == I64:
            return self._widened(operands[0], opcode, depth)
        if opcode == "trunc":
            parts = self.of(operands[0], depth)
            return Recurrence(*(self._cast("trunc", operands[0].type, e, kind) for e in parts))
        if opcode in ("add", "sub") or (opcode == "or" and "disjoint" in source.flags):
            left, right = (self.of(each, depth) for each in operands)
            return self._sum("sub" if opcode == "sub" else "add", kind, left, right)
        if opcode == "shl" and 0 <= (count := operands[1].integer or 0) < kind.bits and count:
            return self._scaled(kind, self.of(operands[0], depth), str(2**count))
        if opcode == "mul":
            left, right = sorted((self.of(e, depth) for e in operands), key=lambda e: e.step == "0")
            if right.step == "0":
                return self._scaled(kind, left, right.start)
        raise NotAffine("an address does not advance by a fixed step")

    def _increment(self, value: Value, phi: Instruction, depth: int) -> str:
        """What an iteration adds to the phi, to make this value."""
        if (source := self._inside.get(value.text)) is phi:
            return "0"
        if source and source.opcode in ("add", "sub", "getelementptr") and depth < _DEPTH:
            operands = source.operands
            if source.opcode == "add":
                operands = tuple(sorted(operands, key=lambda each: each.text not in self._inside))
            if not any(each.text in self._inside for each in operands[1:]):
                is_address = source.opcode == "getelementptr"
                amount = self._offset(source, depth) if is_address else self.of(operands[1])
                before = self._increment(operands[0], phi, depth + 1)
                opcode = "sub" if source.opcode == "sub" else "add"
                return self._arithmetic(opcode, _number(phi.type), before, amount.start)
        raise NotAffine("a counter does not advance by a fixed step")

    def _offset(self, address: Instruction, depth: int) -> Recurrence:
        total, indices = Recurrence("0"), address.operands[1:]
        steps = self._types.steps(address.named_type, (each.integer for each in indices))
        for index, (scale, field) in zip(indices, steps, strict=True):
            is_wide = index.type == I64 or index.integer is not None
            term = self.of(index, depth) if is_wide else self._widened(index, "sext", depth)
            total = self._sum("add", I64, total, self._scaled(I64, term, str(scale)))
            total = self._sum("add", I64, total, Recurrence(str(field)))
        return total

    def _widened(self, value: Value, opcode: str, depth: int) -> Recurrence:
        start, step = self.of(value, depth)
        if step != "0" and (value.type != I32 or not self._wide_last):
            raise NotAffine("an index is too narrow to follow")
        start = self._cast(opcode, value.type, start, I64)
        if step != "0":
            step = self._cast("sext", I32, step, I64)
            self._require_fit(self._at_last(start, step), opcode)
        return Recurrence(start, step)

    def _require_fit(self, wide: str, opcode: str) -> None:
        again = self._cast(opcode, I32, self._cast("trunc", I64, wide, I32), I64)
        self.require(f"icmp eq i64 {again}, {wide}")

    def _at_last(self, start: str, step: str) -> str:
        return self._arithmetic(
            "add", I64, start, self._arithmetic("mul", I64, step, self._wide_last)
        )

    def _last_iteration(self) -> str:
        """An estimate, with the condition that the loop's own test would end it there."""
        if not (test := self._loop.test):
            raise NotAffine("its iterations cannot be counted")
        left, order, right, _ = test
        kind, (start, step), (bound, drift) = _number(left.type), self.of(left), self.of(right)
        if kind not in (I32, I64) or drift != "0" or order == "eq":
            raise NotAffine("its iterations cannot be counted")
        is_down = order in ("gt", "ge") or (order == "ne" and step.startswith("-"))
        self.counts_by_constant = not step.startswith("%")

        def forwards(first: str, second: str) -> str:
            pair = (first, second) if is_down else (second, first)
            return self._cast("trunc", kind, self._arithmetic("sub", kind, *pair), I32)

        distance, stride = forwards(start, bound), forwards("0", step)
        stride = self.emit(
            f"select i1 {self.emit(f'icmp eq i32 {stride}, 0')}, i32 1, i32 {stride}"
        )
        if order != "ne":
            distance = self.emit(f"add i32 {distance}, {stride}")
            distance = self.emit(f"sub i32 {distance}, {int(order in ('lt', 'gt'))}")
        last = self.emit(f"udiv i32 {distance}, {stride}")
        self.require(f"icmp sge i32 {last}, 0")
        self._wide_last = self._cast("zext", I32, last, I64)
        travelled = self._arithmetic("mul", kind, step, self._wide_last if kind == I64 else last)
        final = self._arithmetic("add", kind, start, travelled)
        self.require(f"icmp {test.ending} {kind} {final}, {bound}")
        return last

    def _sum(self, opcode: str, kind: Type, left: Recurrence, right: Recurrence) -> Recurrence:
        pairs = zip(left, right, strict=True)
        return Recurrence(*(self._arithmetic(opcode, kind, *pair) for pair in pairs))

    def _scaled(self, kind: Type, term: Recurrence, factor: str) -> Recurrence:
        return Recurrence(*(self._arithmetic("mul", kind, each, factor) for each in term))

    def _arithmetic(self, opcode: str, kind: Type, left: str, right: str) -> str:
        """Constants fold, so that a step of nothing reads "0"."""
        if opcode == "mul" and "0" in (left, right):
            return "0"
        if "%" in left + right:
            return self.emit(f"{opcode} {kind} {left}, {right}")
        first, second = int(left), int(right)
        exact = {"add": first + second, "sub": first - second, "mul": first * second}[opcode]
        half = 2 ** (kind.bits - 1)
        return str((exact + half) % (2 * half) - half)

    def _cast(self, opcode: str, kind: Type, number: str, to: Type) -> str:
        if kind == to or number == "0":
            return number
        return self.emit(f"{opcode} {kind} {number} to {to}")


def _number(kind: Type) -> Type:
    return I64 if kind.kind == "pointer" else kind
