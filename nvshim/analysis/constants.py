"""The numbers that follow from constants alone, with some calls worked out by the host's libm."""

import ctypes
import operator
import struct
from collections.abc import Callable, Iterable, Mapping

from nvshim.analysis.arguments import Arguments
from nvshim.ir.model import Function, Instruction, Type, Value

Rules = Mapping[str, Callable[..., float]]  # by callee. One may raise, as `math` does.

_DEPTH = 24  # operations: well within Python's stack
LEAST_NORMAL = 2.0**-126
# Python's operators are right for these only if no operand is negative.
_UNSIGNED = ("sdiv", "udiv", "srem", "urem", "shl", "ashr", "lshr", "uitofp", "zext")
_BINARY: Rules = {
    **dict.fromkeys(("add", "fadd"), operator.add),
    **dict.fromkeys(("sub", "fsub"), operator.sub),
    **dict.fromkeys(("mul", "fmul"), operator.mul),
    **dict.fromkeys(("sdiv", "udiv"), operator.floordiv),
    **dict.fromkeys(("srem", "urem"), operator.mod),
    **{"and": operator.and_, "or": operator.or_, "xor": operator.xor, "fdiv": operator.truediv},
}
_SHIFTS: Rules = {
    **dict.fromkeys(("ashr", "lshr"), lambda n, count: n >> count if count < 32 else _refuse()),
    "shl": lambda n, count: n << count if count < 32 else _refuse(),
}
_CASTS: Rules = dict.fromkeys(
    ("fpext", "fptrunc", "sitofp", "uitofp", "sext", "zext", "trunc"), operator.pos
)
_OPERATIONS: Rules = {**_BINARY, **_SHIFTS, **_CASTS, "fneg": operator.neg, "fptosi": int}


class Constants:
    def __init__(self, rules: Rules, arguments: Arguments | None = None) -> None:
        """With `arguments`, a parameter is known too if all calls give it one number."""
        self._rules, self._arguments = rules, arguments
        self._known: dict[tuple[Function, str], float | None] = {}

    def folded(self, calls: Iterable[Instruction]) -> dict[Instruction, Value]:
        """Those of these calls whose result is known."""
        numbers = {each: self._of(each.value, each.function, 0) for each in calls}
        return {e: literal(e.type, number) for e, number in numbers.items() if number is not None}

    def _of(self, value: Value, function: Function, depth: int) -> float | None:
        if not value.is_local:
            return value.integer if value.type.kind == "integer" else value.real
        if (key := (function, value.text)) not in self._known and depth < _DEPTH:
            self._known[key] = None
            if step := function.definitions().get(value.text):
                self._known[key] = self._of_step(step, depth + 1)
            elif self._arguments:
                passed = self._arguments.passed(value, function)
                numbers = [self._of(*each, depth + 1) for each in passed]
                if len({*map(repr, numbers)}) == 1:  # -0.0 equals 0.0
                    self._known[key] = numbers[0]
        return self._known.get(key)

    def _of_step(self, step: Instruction, depth: int) -> float | None:
        if not (rule := self._rules.get(step.callee or "") or _OPERATIONS.get(step.opcode)):
            return None
        numbers = []
        for each in step.operands:
            number = self._of(each, step.function, depth)
            if number is None or (number < 0 and step.opcode in _UNSIGNED):
                return None
            if each.type.text == "float" and 0 < abs(number) < LEAST_NORMAL:  # it may be flushed
                return None
            numbers.append(number)
        try:
            return _as_type(rule(*numbers), step.type)
        except (ValueError, ArithmeticError):
            return None


def _refuse() -> float:
    raise ValueError


def _as_type(number: float, type_: Type) -> float:
    if type_.kind == "integer":
        return number if abs(number) < 1 << type_.bits - 1 else _refuse()
    if type_.text not in ("float", "double") or float(number) != number:  # NaN, or rounded twice
        return _refuse()
    return ctypes.c_float(number).value if type_.text == "float" else float(number)


def literal(type_: Type, number: float) -> Value:
    return Value(type_, f"0x{struct.pack('>d', number).hex().upper()}")
