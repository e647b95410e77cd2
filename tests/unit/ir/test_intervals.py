"""Intervals, against the values that random arithmetic really takes."""

import operator
import random

import pytest

from nvshim.analysis.intervals import Intervals
from nvshim.ir.model import Module

INDEX = "llvm.nvvm.read.ptx.sreg.tid.x"


def signed(number):
    return (number + 128) % 256 - 128


def quotient(a, b):
    return int(a / b)


OPERATIONS = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor")},
    "and": operator.and_,
    "or": operator.or_,
}
BY_CONSTANT = {
    "shl": operator.lshift,
    "ashr": operator.rshift,
    "lshr": lambda a, b: a % 256 >> b,
    "udiv": lambda a, b: a % 256 // b,
    "urem": lambda a, b: a % 256 % b,
    "sdiv": quotient,
    "srem": lambda a, b: a - b * quotient(a, b),
}
PREDICATES = [sign + order for sign in "su" for order in ("lt", "le", "gt", "ge")] + ["ne"]


def holds(predicate, a, b):
    sides = (a % 256, b % 256) if predicate[0] == "u" else (a, b)
    return getattr(operator, predicate[-2:])(*sides)


def program(rng, threads):
    """Its IR, and each value's numbers in the threads that reach the loop."""
    lines, values = [], {"%v0": list(range(threads))}

    def operand():
        number = rng.choice((rng.randint(-4, 12), rng.randint(-128, 127)))
        return rng.choice([*values.items(), (number, [number] * threads)])

    for at in range(1, 5):
        name, (a, left), (b, right) = rng.choice([*OPERATIONS, *BY_CONSTANT]), operand(), operand()
        if name in BY_CONSTANT:
            right = [b := rng.randint(1, 7)] * threads
        lines.append(f"%v{at} = {name} i8 {a}, {b}")
        values[f"%v{at}"] = list(map(signed, map((OPERATIONS | BY_CONSTANT)[name], left, right)))
    (a, left), (b, right), (start, starts), (bound, bounds) = (operand() for _ in range(4))
    guard, test, step = rng.choice(PREDICATES), rng.choice(PREDICATES), rng.randint(1, 3)
    arms, tested = rng.sample(["%before", "%end"], 2), rng.choice(("%i", "%next"))
    inside = [t for t in range(threads) if holds(guard, left[t], right[t]) == (arms[1] == "%end")]
    seen = {name: [numbers[t] for t in inside] for name, numbers in values.items()} | {"%i": []}
    for t in inside:
        for i in (signed(starts[t] + step * rounds) for rounds in range(256)):
            seen["%i"].append(i)
            if not holds(test, signed(i + step * (tested == "%next")), bounds[t]):
                break
    arithmetic = "\n  ".join(lines)
    text = f"""declare i32 @{INDEX}()
define void @f() {{
entry:
  %t = call i32 @{INDEX}()
  %v0 = trunc i32 %t to i8
  {arithmetic}
  %guard = icmp {guard} i8 {a}, {b}
  br i1 %guard, label {arms[0]}, label {arms[1]}
before:
  br label %loop
loop:
  %i = phi i8 [ {start}, %before ], [ %next, %loop ]
  %next = add i8 %i, {step}
  %more = icmp {test} i8 {tested}, {bound}
  br i1 %more, label %loop, label %end
end:
  ret void
}}
"""
    return text, seen


@pytest.mark.parametrize("seed", range(4))
def test_every_value_lies_in_its_interval(seed):
    rng, bounded = random.Random(seed), 0
    for _ in range(250):
        text, seen = program(rng, threads := rng.randint(1, 24))
        function = Module.parse(text).functions["f"]
        intervals = Intervals(function.blocks[2], {INDEX: threads})
        for name, numbers in seen.items():
            low, high = intervals.of(function.definitions()[name].value)
            assert all(low <= each <= high for each in numbers), (name, low, high, text)
        bounded += high - low < 255
    assert bounded > 25
