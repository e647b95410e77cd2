"""The integers that cicc takes not to be negative, as its known bits tell it after inlining.

A thread's index is not among them: cicc learns its range only once the arithmetic is settled.
"""

from enum import IntEnum
from functools import cache

from nvshim.analysis.arguments import Arguments
from nvshim.analysis.expressions import Expressions
from nvshim.ir.model import Function, Instruction, Module, Value

_DEPTH = 6  # operations, as in LLVM's computeKnownBits
_CALLS = 8  # steps into and out of functions


class Positive(IntEnum):
    """How it is known that a value is 0 or more."""

    UNKNOWN = 0
    ASSUMED = 1  # only if signed arithmetic does not overflow
    PROVED = 2


class Signs:
    def __init__(self, module: Module) -> None:
        self._arguments = Arguments(module)
        self._known: dict[tuple[Function, str, int], Positive] = {}
        self._expressions = cache(Expressions)

    def of(self, value: Value, function: Function, depth: int = 0, calls: int = 0) -> Positive:
        if value.integer is not None:
            return Positive.PROVED if value.integer >= 0 else Positive.UNKNOWN
        key = function, value.text, depth
        if key not in self._known and depth < _DEPTH and calls < _CALLS:
            self._known[key] = Positive.UNKNOWN
            step = self._expressions(function).definitions.get(value.text)
            self._known[key] = (
                self._of_step(step, depth, calls)
                if step
                else self._of_parameter(value, function, depth, calls)
            )
        return self._known.get(key, Positive.UNKNOWN)

    def _of_parameter(self, value: Value, function: Function, depth: int, calls: int) -> Positive:
        passed = (
            () if "noinline" in function.attributes else self._arguments.passed(value, function)
        )
        signs = (self.of(*each, depth, calls + 1) for each in passed)
        return min(signs, default=Positive.UNKNOWN)

    def _of_step(self, step: Instruction, depth: int, calls: int) -> Positive:
        opcode, function = step.opcode, step.function

        def sign(at: int) -> Positive:
            return self.of(step.operands[at], function, depth + 1, calls)

        if opcode == "zext":
            return Positive.PROVED
        if opcode == "call":
            return self._of_result(step, depth, calls)
        if opcode == "phi":
            return Positive.PROVED if self._counts_up(step) else Positive.UNKNOWN
        if opcode in ("lshr", "udiv"):
            is_halved = (step.operands[1].integer or 0) > (opcode == "udiv")
            return Positive.PROVED if is_halved else sign(0)
        if opcode in ("sext", "ashr", "srem"):
            return sign(0)
        if opcode in ("and", "urem"):
            return max(sign(0), sign(1))
        if opcode in ("or", "xor", "sdiv", "select"):
            return min(sign(-2), sign(-1))
        if self._expressions(function).exactly_by(step.value, "add", "mul"):
            is_square = opcode == "mul" and step.operands[0] == step.operands[1]
            return Positive.ASSUMED if is_square else min(sign(0), sign(1), Positive.ASSUMED)
        return Positive.UNKNOWN

    def _of_result(self, call: Instruction, depth: int, calls: int) -> Positive:
        callee = call.called
        if not callee or callee.is_declaration or "noinline" in callee.attributes:
            return Positive.UNKNOWN
        signs = (self.of(each.operands[0], callee, depth, calls + 1) for each in callee.find("ret"))
        return min(signs, default=Positive.UNKNOWN)

    def _counts_up(self, phi: Instruction) -> bool:
        values = [each for each, _ in phi.incoming]
        for start, carried in (values, values[::-1]) if len(values) == 2 else ():
            if step := self._expressions(phi.function).exactly_by(carried, "add"):
                counter, increment = step.operands
                if counter.text == phi.result and (increment.integer or 0) > 0:
                    return bool(self.of(start, phi.function, _DEPTH - 1))
        return False
