"""Tells accesses to local and shared arrays the alignment that their addresses have.

LLVM works this out once, early in -O3. After unrolling there is more to find, and only with it do
neighbouring accesses, copies and fills become 16 bytes wide.
"""

import re
from math import gcd

from nvshim.ir import syntax
from nvshim.ir.model import Function, Instruction, Value
from nvshim.ir.types import PTR

_WIDEST = 16
_STATED = re.compile(r"\balign (\d+)")
_NEAR = re.compile(r"ptr addrspace\([35]\)")  # shared and local memory
_NEAR_ACCESS = re.compile(
    r"(?:\S+ = load|store) (?!volatile|atomic).*, ptr addrspace\([35]\) "
    r'([%@](?:[-\w.]+|"[^"]*")), align ([1248])\b.*'
)
_DEPTH = 24


def align_arrays(function: Function) -> None:
    """Local arrays that stay in memory can then be filled and read 16 bytes at a time."""
    if " = alloca " not in (function.body or "") or function.name.startswith("__internal_"):
        return
    for each in function.blocks[0]:
        if each.opcode == "alloca" and (kind := each.operation.named_type):
            start, _, alignment = each.body.rpartition(", align ")
            is_small = function.module.types.layout(kind).size < _WIDEST
            if alignment in ("1", "2", "4", "8") and not is_small:
                each.body = f"{start}, align {_WIDEST}"


def infer_alignment(function: Function) -> bool:
    """Returns whether it raised any."""
    if not _NEAR.search(function.body or ""):
        return False
    known, changed = _Multiples(function), False
    for each in function.instructions():
        before = each.text
        if each.opcode in ("load", "store"):
            access = _NEAR_ACCESS.fullmatch(before)
            if access and (alignment := known.of(Value(PTR, access[1]))) > int(access[2]):
                each.body = _raised(each.body, alignment)
        elif each.opcode == "call" and "@llvm.mem" in before and _NEAR.search(before):
            for at, operand in enumerate(each.operands[:2]):
                if operand.type.kind == "pointer" and (alignment := known.of(operand)) > 1:
                    stated = operand.attributes if "align " in operand.attributes else "align 1"
                    each.set_operand(
                        at, Value(operand.type, operand.text, _raised(stated, alignment))
                    )
        changed |= each.text != before
    return changed


def _raised(text: str, alignment: int) -> str:
    return _STATED.sub(lambda stated: f"align {max(int(stated[1]), alignment)}", text)


class _Multiples:
    """The greatest power of two, up to 16, that certainly divides a number or an address."""

    def __init__(self, function: Function) -> None:
        self._module, self._definitions = function.module, function.definitions()
        self._known: dict[str, int] = {}

    def of(self, value: Value, depth: int = 0) -> int:
        if value.integer is not None:
            return gcd(value.integer, _WIDEST)
        if value.text[0] == "@":
            variable = self._module.globals.get(syntax.unquote(value.text[1:]))
            return gcd((variable and variable.alignment) or 1, _WIDEST)
        if value.text not in self._known:
            instruction = self._definitions.get(value.text)
            found = self._compute(instruction, depth + 1) if instruction and depth < _DEPTH else 1
            self._known[value.text] = gcd(found, _WIDEST)
        return self._known[value.text]

    def _compute(self, instruction: Instruction, depth: int) -> int:
        opcode = instruction.opcode
        if opcode == "alloca":
            return int(_STATED.findall(instruction.body)[-1])
        if opcode == "getelementptr":
            return self._indexed(instruction, depth)
        if opcode in ("addrspacecast", "sext", "zext"):
            return self.of(instruction.operands[0], depth)
        if opcode not in ("add", "sub", "or", "xor", "mul", "and", "shl"):
            return 1
        left, right = (self.of(each, depth) for each in instruction.operands)
        if opcode == "shl":
            return left << min(max(instruction.operands[1].integer or 0, 0), _WIDEST)
        return {"mul": left * right, "and": max(left, right)}.get(opcode, min(left, right))

    def _indexed(self, instruction: Instruction, depth: int) -> int:
        types, kind = self._module.types, instruction.operation.named_type
        base, *indices = instruction.operands
        found = self.of(base, depth)
        for at, index in enumerate(indices):
            assert kind
            if at and (aggregate := types.resolve(kind)).kind == "struct":
                found = gcd(found, types.layout(kind).offsets[index.integer or 0])
                kind = aggregate.members[index.integer or 0]
                continue
            kind = aggregate.members[0] if at else kind
            found = gcd(found, types.layout(kind).size * self.of(index, depth))
        return found
