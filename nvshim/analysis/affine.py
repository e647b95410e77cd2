"""Addresses as sums of scaled terms: their step from thread to thread, and what divides them."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import gcd

from nvshim.analysis.effects import MIN_MAX, REGISTER
from nvshim.analysis.flow import Flow
from nvshim.ir.model import Function, Instruction, Value

WIDEST = 16  # bytes that one access can move
_LANE = (f"{REGISTER}tid.x", f"{REGISTER}laneid")
_WIDENING = ("addrspacecast", "sext", "zext")
_SAME_STRIDE = (*_WIDENING, "trunc", "ptrtoint", "inttoptr", "freeze", "and", "urem", "srem")
_STRIDE_DEPTH, _DIVISOR_DEPTH = 40, 24  # operations: well within Python's stack


@dataclass(frozen=True)
class Stride:
    bytes: int = 0  # the constant part of the distance
    varies: bool = False  # whether the value differs between threads at all

    def __add__(self, other: "Stride") -> "Stride":
        return Stride(self.bytes + other.bytes, self.varies or other.varies)

    def __mul__(self, factor: int) -> "Stride":
        return Stride(self.bytes * factor, self.varies)


class Affine:
    def __init__(self, function: Function) -> None:
        self._module, self._definitions = function.module, function.definitions()
        self._strides: dict[str, Stride] = {}
        self._divisors: dict[str, int] = {}

    def stride(self, name: str, depth: int = 0) -> Stride:
        """How far apart a value is in neighbouring threads: an estimate, which proves nothing."""
        if name not in self._strides:
            self._strides[name] = Stride()  # what a loop's phi finds when it meets itself
            if name in self._definitions and depth < _STRIDE_DEPTH:
                self._strides[name] = self._stride(self._definitions[name], depth + 1)
        return self._strides[name]

    def _stride(self, step: Instruction, depth: int) -> Stride:
        opcode, operands = step.opcode, step.operands
        if step.callee in _LANE:
            return Stride(1, True)
        if opcode == "phi" and (start := self._start(step, depth)).bytes:
            return start  # what it carries would find the phi unknown, and remember that
        parts = [self.stride(each.text, depth) for each in operands]
        unknown = Stride(0, any(each.varies for each in parts))
        constant = operands[-1].integer if operands else None
        if opcode in ("add", "or"):
            return parts[0] + parts[1]
        if opcode == "sub":
            return parts[0] + parts[1] * -1
        if opcode in ("mul", "shl") and constant is not None:
            return parts[0] * (constant if opcode == "mul" else 1 << constant % 64)
        if opcode == "and" and constant is not None and constant % 2 == 0:
            return Stride(parts[0].bytes & constant, parts[0].varies)
        if opcode in _SAME_STRIDE:
            return parts[0] + unknown
        if opcode == "getelementptr":
            return sum((self.stride(i.text) * scale for i, scale, _ in self.terms(step)), parts[0])
        if opcode in ("phi", "select") or step.calls(MIN_MAX):
            return next((each for each in parts if each.bytes), unknown)
        return unknown

    def _start(self, phi: Instruction, depth: int) -> Stride:
        flow, label = phi.function.get(Flow), phi.block.label
        entries = flow.entries(label) if label in flow.predecessors else ()
        starts = (self.stride(value.text, depth) for value, way in phi.incoming if way in entries)
        return next((each for each in starts if each.bytes), Stride())

    def divisor(self, value: Value, depth: int = 0) -> int:
        """The greatest power of two, up to WIDEST, that certainly divides a number or address."""
        if value.integer is not None:
            return gcd(value.integer, WIDEST)
        if not value.is_local:
            variable = self._module.variable(value)
            is_start = variable and variable.reference == value.text
            return gcd((variable and is_start and variable.alignment) or 1, WIDEST)
        if value.text not in self._divisors:
            step = self._definitions.get(value.text)
            found = self._divisor(step, depth + 1) if step and depth < _DIVISOR_DEPTH else 1
            self._divisors[value.text] = gcd(found, WIDEST)
        return self._divisors[value.text]

    def _divisor(self, step: Instruction, depth: int) -> int:
        opcode = step.opcode
        if opcode == "alloca":
            return step.alignment
        if opcode == "getelementptr":
            base = self.divisor(step.operands[0], depth)
            terms = (scale * self.divisor(i, depth) + field for i, scale, field in self.terms(step))
            return gcd(base, *terms)
        if opcode in _WIDENING:
            return self.divisor(step.operands[0], depth)
        if opcode not in ("add", "sub", "or", "xor", "mul", "and", "shl"):
            return 1
        left, right = (self.divisor(each, depth) for each in step.operands)
        if opcode == "shl":
            return left << min(max(step.operands[1].integer or 0, 0), WIDEST)
        return {"mul": left * right, "and": max(left, right)}.get(opcode, min(left, right))

    def terms(self, address: Instruction) -> Iterator[tuple[Value, int, int]]:
        """Each index, with its scale and the offset of the field that it names."""
        indices = address.operands[1:]
        steps = self._module.types.steps(address.named_type, (each.integer for each in indices))
        return ((index, *step) for index, step in zip(indices, steps, strict=True))
