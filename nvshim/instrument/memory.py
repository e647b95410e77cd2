"""The memory that an instruction touches."""

import re
from collections.abc import Iterator

from nvshim.instrument import inline_ptx
from nvshim.instrument.touch import Touch, Undecodable
from nvshim.ir.model import Instruction, Value
from nvshim.ir.types import I1

OPCODES = frozenset({"load", "store", "atomicrmw", "cmpxchg", "call"})

# Intrinsics that take a pointer and leave the memory behind it alone.
_HARMLESS = re.compile(
    r"llvm\.(lifetime|invariant|dbg|va_|ptrmask|objectsize|prefetch|stack|assume|launder|strip"
    r"|experimental\.noalias|is\.constant|nvvm\.(isspacep|mapa|getctarank|prefetch|ptr|internal"
    r"|applypriority|discard|texsurf|fence|reflect|cp\.async\.bulk\.prefetch))"
)
_NO_ADDRESS = re.compile(r"llvm\.nvvm\.(tex|tld4|suld|sust)\.")
_ASYNC_COPY = re.compile(r"llvm\.nvvm\.cp\.async\.c[ag]\.shared\.global\.(\d+)(\.s)?")
_MATRIX = re.compile(r"llvm\.nvvm\.(ld|st)matrix\..*\.x(\d)")
_FRAGMENT = re.compile(
    r"llvm\.nvvm\.wmma\.(\w+)\.(load|store)\.([a-d])\..*?\.([a-z]+\d+)(\.p\d+)?$"
)


def touches(instruction: Instruction) -> Iterator[Touch]:
    types = instruction.block.function.module.types
    operands = instruction.operands
    match instruction.opcode:
        case "load":
            yield Touch("load", operands[0], types.store_size(instruction.type))
        case "store":
            yield Touch("store", operands[1], types.store_size(operands[0].type))
        case "atomicrmw" | "cmpxchg":
            yield Touch("atomic", operands[0], types.store_size(operands[1].type))
        case "call" if instruction.call.assembly:
            yield from inline_ptx.touches(instruction.call)
        case "call" if (name := instruction.callee) and name.startswith("llvm."):
            yield from _intrinsic(name, instruction)


def _intrinsic(name: str, instruction: Instruction) -> Iterator[Touch]:
    types = instruction.block.function.module.types
    operands = instruction.operands
    pointers = [operand for operand in operands if operand.type.scalar.kind == "pointer"]
    if _NO_ADDRESS.match(name):
        raise Undecodable(f"{name}: textures and surfaces have no address")
    if not pointers or _HARMLESS.match(name):
        return
    if name.startswith(("llvm.memcpy.", "llvm.memmove.", "llvm.memset.")):
        yield from (Touch("load", source, operands[2]) for source in pointers[1:])
        yield Touch("store", operands[0], operands[2])
    elif name.startswith(("llvm.masked.load.", "llvm.masked.store.")):
        yield from _masked(name.split(".")[2], pointers[0], instruction)
    elif name.startswith(("llvm.nvvm.ldg.", "llvm.nvvm.ldu.")):
        yield Touch("load", pointers[0], types.store_size(instruction.type))
    elif name.startswith("llvm.nvvm.atomic."):
        yield Touch("atomic", pointers[0], types.store_size(instruction.type))
    elif name.startswith(("llvm.nvvm.mbarrier.", "llvm.nvvm.cp.async.mbarrier.")):
        yield Touch(inline_ptx.barrier_access(name), pointers[0], 8)
    elif match := _ASYNC_COPY.fullmatch(name):
        yield Touch("load", operands[1], operands[2] if match[2] else int(match[1]))
        yield Touch("store", operands[0], int(match[1]))
    elif match := _MATRIX.match(name):
        kind = "load" if match[1] == "ld" else "store"
        yield Touch(kind, pointers[0], inline_ptx.MATRIX_BYTES * int(match[2]))
    elif match := _FRAGMENT.match(name):
        yield Touch(match[2], pointers[0], inline_ptx.fragment_bytes(match[1], match[3], match[4]))
    else:
        raise Undecodable(f"{name}: its extent in memory is not known")


def _masked(kind: str, pointer: Value, instruction: Instruction) -> Iterator[Touch]:
    """The vectoriser joins accesses with gaps between them, and masks the gaps out."""
    vector = instruction.type if kind == "load" else instruction.operands[0].type
    mask = next(operand for operand in instruction.operands if operand.type.scalar == I1)
    if not mask.text.startswith("<"):
        raise Undecodable(f"{instruction.callee}: its mask is not a list of constants")
    lanes = "".join(lane[0] for lane in re.findall("true|false", mask.text))
    size = vector.scalar.bits // 8
    for run in re.finditer("t+", lanes):
        yield Touch(kind, pointer, size * len(run[0]), offset=size * run.start())
