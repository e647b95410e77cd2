"""Recognises floating-point arithmetic in instructions, intrinsics and inline PTX."""

import re
from functools import cache

from nvshim import Instruction, Type

_INSTRUCTIONS = frozenset({"fadd", "fsub", "fmul", "fdiv", "frem"})
_OPERATIONS = {
    **dict.fromkeys(("add", "sub", "mul", "div", "rcp", "sqrt", "rsqrt"), 1),
    **dict.fromkeys(("sin", "cos", "ex2", "exp2", "lg2", "log2", "tanh"), 1),
    **dict.fromkeys(("fma", "fmuladd", "mad"), 2),
}
_PTX_TYPES = {
    "f16": "half",
    "bf16": "bfloat",
    "f32": "float",
    "f64": "double",
    "f16x2": "<2 x half>",
    "bf16x2": "<2 x bfloat>",
    "f32x2": "<2 x float>",
}
_SHAPE = re.compile(r"\.m(\d+)n(\d+)k(\d+)\b")
_INTEGER_MATRIX = re.compile(r"\.([su](4|8|32)|b1)\b")


def is_float(type_: Type) -> bool:
    return type_.scalar.kind == "float" and type_.scalar.bits <= 64


def flops(instruction: Instruction) -> int:
    """The floating-point operations of one thread. A fused multiply-add is two."""
    if instruction.opcode in _INSTRUCTIONS:
        return instruction.type.count
    if instruction.opcode == "atomicrmw" and _INSTRUCTIONS.intersection(instruction.flags):
        return instruction.type.count
    if instruction.opcode != "call":
        return 0
    if instruction.ptx:
        return sum(map(_ptx_flops, instruction.ptx))
    name = intrinsic(instruction)
    if name.startswith(("mma.", "wmma.")):
        return _matrix_flops(name)
    if not is_float(instruction.type):
        return 0
    operation = name.removeprefix("atomic.").partition(".")[0]
    return _OPERATIONS.get(operation, 0) * instruction.type.count


def intrinsic(instruction: Instruction) -> str:
    """The called intrinsic's name without "llvm." and "nvvm.", or else ""."""
    name = instruction.callee or ""
    return name[5:].removeprefix("nvvm.") if name.startswith("llvm.") else ""


def ptx_types(instruction: Instruction) -> tuple[str, str] | None:
    """The floating-point types that inline PTX arithmetic gives and takes in integer registers."""
    found = [
        types
        for opcode in instruction.ptx
        if opcode.partition(".")[0] in (*_OPERATIONS, "cvt", "neg", "abs", "min", "max")
        and (types := [_PTX_TYPES[part] for part in opcode.split(".") if part in _PTX_TYPES])
        and not re.search(r"\.([su]\d+|e\dm\d\w*|tf32)\b", opcode)
    ]
    return (found[-1][0], found[0][-1]) if found else None


@cache
def _ptx_flops(opcode: str) -> int:
    parts = opcode.split(".")
    if parts[0] in ("mma", "wmma", "wgmma"):
        return _matrix_flops(opcode)
    types = [part for part in parts if part in _PTX_TYPES]
    operation = "add" if parts[0] in ("atom", "red") and "add" in parts else parts[0]
    vector = next((int(part[1]) for part in parts if part in ("v2", "v4", "v8")), 1)
    return _OPERATIONS.get(operation, 0) * vector * (1 + ("x2" in types[0])) if types else 0


def _matrix_flops(name: str) -> int:
    shape = _SHAPE.search(name)
    if not shape or not {"mma", "mma_async"} & set(name.split(".")) or _INTEGER_MATRIX.search(name):
        return 0
    m, n, k = map(int, shape.groups())
    threads = 128 if name.startswith("wgmma") else 32
    if (m, n, k) == (8, 8, 4) and "f64" not in name:
        threads = 8  # a warp computes four such products
    return 2 * m * n * k // threads
