"""Makes the folds that cicc makes on the grounds that signed arithmetic does not overflow.

    %d + 1 <= %best    =>    %d < %best
    %x * %x + %y * %y < 1000    =>    the same, unsigned

Programs rely on them unawares: the first fails for `INT_MAX`, and the second for a far point.
They must come before wrap-overflow, after which LLVM could not make them.

Legal because each gives the same value wherever nothing overflows.
"""

from collections.abc import Iterator

from nvshim.analysis.expressions import Expressions
from nvshim.analysis.signs import Positive, Signs
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Value
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils import opaque
from nvshim.transforms.utils.libdevice import is_not_math

_UNSIGNED = {"sdiv": "udiv", "srem": "urem", "ashr": "lshr"}
_MIRRORED = {"slt": "sgt", "sle": "sge", "sgt": "slt", "sge": "sle", "eq": "eq", "ne": "ne"}
# What is left of `x + 1 <= y` and its kin without the constant.
_WITHOUT_ONE = {("sle", 1): "slt", ("sgt", 1): "sge", ("slt", -1): "sle", ("sge", -1): "sgt"}
_MOST_FOLDS = 4  # of one instruction, which might else go back along a whole chain of sums


@transform("fold-overflow", on=is_not_math, required=True)
def fold_overflow(function: Function, context: Context) -> None:
    if context.options.debug or not (users := function.find("icmp", *_UNSIGNED)):
        return
    folder = _Folder(function)
    for each in users:
        if each.operands[0].type.text not in ("i32", "i64"):
            continue
        for _ in range(_MOST_FOLDS):
            if not (body := next(folder.folds(each), None)):
                break
            context.fired(each, "it is simplified as if nothing overflowed, as under nvcc")
            each.body = body
        is_signed = each.opcode in _UNSIGNED or (each.predicate or "").startswith("s")
        if is_signed and _is_assumed_positive(each, context):
            context.fired(each, "its operands count as positive, as under nvcc")
            each.body = _unsigned(each)


def _is_assumed_positive(user: Instruction, context: Context) -> bool:
    """A test against a negative constant needs only its other operand to be so."""
    operands = user.operands[: 1 if user.opcode == "ashr" or _tests_below_zero(user) else 2]
    signs = (context.get(Signs).of(each, user.function) for each in operands)
    return min(signs) is Positive.ASSUMED


def _tests_below_zero(user: Instruction) -> bool:
    return user.opcode == "icmp" and (user.operands[1].integer or 0) < 0


def _unsigned(user: Instruction) -> str:
    left, right = user.operands
    if _tests_below_zero(user):
        return f"icmp {user.predicate} {left.named('0')}, {right.text}"
    name = f"icmp u{user.predicate[1:]}" if user.predicate else _UNSIGNED[user.opcode]
    return f"{name} {left}, {right.text}"


class _Folder(Expressions):
    """Its methods yield the instruction's new body."""

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self._blocks = {each.label: each for each in function.blocks}

    def folds(self, user: Instruction) -> Iterator[str]:
        if user.opcode == "sdiv":
            yield from self._quotient(*user.operands)
        elif user.opcode == "ashr":
            yield from self._shifted(*user.operands)
        elif user.predicate in _MIRRORED and not self._chooses_an_operand(user):
            (left, right), predicate = user.operands, str(user.predicate)
            for test, one, other in ((predicate, left, right), (_MIRRORED[predicate], right, left)):
                for new, first, second in self._comparison(test, one, other, user):
                    yield f"icmp {new} {first}, {second.text}"

    def _chooses_an_operand(self, test: Instruction) -> bool:
        """As in a minimum or an absolute value, whose test cicc leaves alone."""
        steps = [each for each in test.operands if self.exactly_by(each, "add", "sub", "mul")]
        choices = (
            choice for user in (test.users if steps else ()) for choice in self._choices(user)
        )
        arms = [arm for choice in choices for arm in choice.operands]
        inner = filter(None, [self.made_by(each, "phi", "select") for each in arms])  # of a clamp
        arms += [arm for choice in inner for arm in choice.operands]
        return any(self.are_equal(arm, step) for arm in arms for step in steps)

    def _choices(self, user: Instruction) -> Iterator[Instruction]:
        """A select, or the phis where a branch's arms meet."""
        if user.opcode == "select":
            yield user
        for arm in map(self._blocks.__getitem__, user.successors):
            yield from arm.phis
            yield from (phi for label in arm.successors for phi in self._blocks[label].phis)

    def _terms(self, value: Value, opcode: str) -> list[tuple[Value, Value]]:
        """Its operands in both orders. `x - 1` is a sum, and `x + x` a product."""
        if (step := self.exactly_by(value, "add")) and step.operands[0] == step.operands[1]:
            return [(step.operands[0], value.named("2"))] if opcode == "mul" else []
        if step := self.exactly_by(value, opcode):
            left, right = step.operands
            return [(left, right), (right, left)]
        step = self.exactly_by(value, "sub") if opcode == "add" else None
        if step and (constant := step.operands[1].integer) and _fits(-constant, value):
            return [(step.operands[0], value.named(str(-constant)))]
        return []

    def _with_constant(self, value: Value, opcode: str) -> Iterator[tuple[Value, int]]:
        return ((x, c.integer) for x, c in self._terms(value, opcode) if x.is_local and c.integer)

    def _comparison(
        self, test: str, left: Value, right: Value, user: Instruction
    ) -> Iterator[tuple[str, Value, Value]]:
        zero, is_signed = left.named("0"), test[0] == "s"
        for x, factor in self._with_constant(left, "mul"):
            if right.integer == 0:
                yield test if factor > 0 else _MIRRORED[test], x, zero
            elif _is_power_of_two(factor) and (bound := right.integer) is not None and is_signed:
                quotient = bound // factor if test in ("sgt", "sle") else -(-bound // factor)
                yield test, x, left.named(str(quotient))
            elif _is_power_of_two(factor):
                yield from (
                    (test, x, y) for y, c in self._with_constant(right, "mul") if c == factor
                )
        if not is_signed:  # sums are equal or not, whether they wrap or not
            return
        yield from (
            (test, y, zero) for x, y in self._terms(left, "add") if self.are_equal(x, right)
        )
        for x, constant in self._with_constant(left, "add"):
            if right.integer is not None and _fits(right.integer - constant, left):
                yield test, x, left.named(str(right.integer - constant))
            elif right.is_local and (test, constant) in _WITHOUT_ONE:
                yield _WITHOUT_ONE[test, constant], x, right
        if difference := self.exactly_by(left, "sub"):
            x, y = difference.operands
            if self.are_equal(x, right):
                yield test, zero, y
        steps = [self.exactly_by(each, "add", "sub") for each in (left, right)]
        if all(step and len(step.users) == 1 for step in steps):
            yield from ((test, *pair) for pair in self._cancelled(left, right, user))

    def _cancelled(
        self, left: Value, right: Value, user: Instruction
    ) -> Iterator[tuple[Value, Value]]:
        """The two sides of a comparison, without what they have in common."""
        for x, y in self._terms(left, "add"):
            yield from ((y, w) for z, w in self._terms(right, "add") if self.are_equal(x, z))
        for x, large in self._with_constant(left, "add"):
            for y, small in self._with_constant(right, "add"):
                if large * small > 0 and abs(large) > abs(small):
                    name = user.function.fresh_name("rest")
                    rest = Builder(user, "").add(f"add nsw {x}, {large - small}", name)
                    self.definitions[name] = rest
                    yield rest.value, y
        one, other = self.exactly_by(left, "sub"), self.exactly_by(right, "sub")
        if one and other:
            (x, y), (z, w) = one.operands, other.operands
            if self.are_equal(x, z):
                yield w, y
            if self.are_equal(y, w):
                yield x, z

    def _quotient(self, dividend: Value, divisor: Value) -> Iterator[str]:
        divisor = self._unguarded(divisor)
        for x, y in self._terms(dividend, "mul"):
            if self.are_equal(y, divisor):
                yield f"add {x}, 0"
        for x, factor in self._with_constant(dividend, "mul") if divisor.integer else ():
            by = divisor.integer or 1
            if factor % by == 0 and _fits(factor // by, x):
                yield f"mul nsw {x}, {factor // by}"
            elif by % factor == 0 and by // factor != -1 and _fits(by // factor, x):
                yield f"sdiv {x}, {by // factor}"

    def _unguarded(self, divisor: Value) -> Value:
        """As it was before the front end hid 0 and -1."""
        outer = self.made_by(divisor, "select")
        inner = outer and self.made_by(outer.operands[2], "select")
        zero = inner and self.made_by(inner.operands[1], "call")
        return inner.operands[2] if inner and zero and opaque.is_opaque(zero) else divisor

    def _shifted(self, value: Value, count: Value) -> Iterator[str]:
        for x, factor in self._with_constant(value, "mul"):
            if _is_power_of_two(factor) and count.integer in range(value.type.bits):
                rest = factor.bit_length() - 1 - (count.integer or 0)
                yield f"mul nsw {x}, {1 << rest}" if rest >= 0 else f"ashr {x}, {-rest}"


def _is_power_of_two(number: int) -> bool:
    return number > 0 and number.bit_count() == 1


def _fits(number: int, like: Value) -> bool:
    return -(1 << like.type.bits - 1) <= number < 1 << like.type.bits - 1
