"""How far apart a value is in neighbouring threads: an estimate, which proves nothing."""

from collections.abc import Mapping
from dataclasses import dataclass

from nvshim.ir.model import Instruction
from nvshim.ir.types import TypeTable

_DEPTH = 40
_BOUNDS = ("llvm.smin.", "llvm.smax.", "llvm.umin.", "llvm.umax.")
_SAME = frozenset(
    {
        *(
            "sext",
            "zext",
            "trunc",
            "addrspacecast",
            "ptrtoint",
            "inttoptr",
            "freeze",
            "and",
            "urem",
        ),
        *("srem",),
    }
)


@dataclass(frozen=True)
class Stride:
    bytes: int = 0  # the constant part of the distance
    varies: bool = False  # whether the value differs between threads at all

    def __add__(self, other: "Stride") -> "Stride":
        return Stride(self.bytes + other.bytes, self.varies or other.varies)

    def __mul__(self, factor: int) -> "Stride":
        return Stride(self.bytes * factor, self.varies)


class Strides:
    def __init__(self, definitions: Mapping[str, Instruction], types: TypeTable) -> None:
        self._definitions, self._types = definitions, types
        self._known: dict[str, Stride] = {}

    def of(self, name: str, depth: int = 0) -> Stride:
        if name not in self._known:
            self._known[name] = Stride()  # what a loop's phi finds when it meets itself
            if name in self._definitions and depth < _DEPTH:
                self._known[name] = self._compute(self._definitions[name], depth + 1)
        return self._known[name]

    def _compute(self, instruction: Instruction, depth: int) -> Stride:
        opcode, operands = instruction.opcode, instruction.operands
        if instruction.callee in (
            "llvm.nvvm.read.ptx.sreg.tid.x",
            "llvm.nvvm.read.ptx.sreg.laneid",
        ):
            return Stride(1, True)
        parts = [self.of(each.text, depth) for each in operands]
        unknown = Stride(0, any(each.varies for each in parts))
        constant = operands[-1].integer if operands else None
        if opcode in ("add", "or"):
            return parts[0] + parts[1]
        if opcode == "sub":
            return parts[0] + parts[1] * -1
        if opcode in ("mul", "shl") and constant is not None:
            return parts[0] * (constant if opcode == "mul" else 1 << constant % 64)
        if opcode == "and" and constant is not None and constant % 2 == 0:
            return parts[0] * 0 + Stride(parts[0].bytes & constant)
        if opcode in _SAME:
            return parts[0] + unknown
        if opcode == "getelementptr":
            return self._indexed(instruction, parts)
        if opcode in ("phi", "select") or (instruction.callee or "").startswith(_BOUNDS):
            return next((each for each in parts if each.bytes), unknown)
        return unknown

    def _indexed(self, instruction: Instruction, parts: list[Stride]) -> Stride:
        total, kind = parts[0], instruction.operation.named_type
        for index, part in zip(instruction.operands[1:], parts[1:], strict=True):
            assert kind
            if index is not instruction.operands[1]:
                aggregate = self._types.resolve(kind)
                kind = aggregate.members[index.integer or 0 if aggregate.kind == "struct" else 0]
            total += part * self._types.layout(kind).size
        return total
