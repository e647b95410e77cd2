"""The memory that an instruction touches."""

from collections.abc import Iterator
from itertools import groupby

from nvshim.analysis.effects import ATOMICS
from nvshim.analysis.memory import ptx
from nvshim.analysis.memory.access import MemoryAccess, Undecodable
from nvshim.ir.model import Instruction, Value
from nvshim.ir.types import I1

OPCODES = frozenset({"load", "store", *ATOMICS, "call"})

# Intrinsics that take a pointer and leave the memory behind it alone.
_HARMLESS = (
    *("lifetime", "invariant", "dbg", "va_", "ptrmask", "objectsize", "prefetch", "stack"),
    *("assume", "launder", "strip", "experimental.noalias", "is.constant", "isspacep", "mapa"),
    *("getctarank", "ptr", "internal", "applypriority", "discard", "texsurf", "fence", "reflect"),
    "cp.async.bulk.prefetch",
)


def accesses(instruction: Instruction) -> Iterator[MemoryAccess]:
    if instruction.opcode != "call":
        kind = "atomic" if instruction.opcode in ATOMICS else instruction.opcode
        yield MemoryAccess(kind, instruction.pointer, instruction.size)
    elif instruction.assembly:
        yield from ptx.accesses(instruction.call)
    elif (name := instruction.callee) and name.startswith("llvm."):
        yield from _intrinsic(name, instruction)


def _intrinsic(name: str, call: Instruction) -> Iterator[MemoryAccess]:
    short, operands = name.removeprefix("llvm.").removeprefix("nvvm."), call.operands
    pointers = [operand for operand in operands if operand.type.scalar.kind == "pointer"]
    if short.startswith(("tex.", "tld4.", "suld.", "sust.")):
        raise Undecodable(f"{name}: textures and surfaces have no address")
    if not pointers or short.startswith(_HARMLESS):
        return
    match parts := short.split("."):
        case ["memcpy" | "memmove" | "memset", *_]:
            yield from (MemoryAccess("load", source, operands[2]) for source in pointers[1:])
            yield MemoryAccess("store", operands[0], operands[2])
        case ["masked", "load" | "store" as kind, *_]:
            yield from _masked(kind, pointers[0], call)
        case ["ldg" | "ldu" | "atomic" as root, *_]:
            size = call.module.types.store_size(call.type)
            yield MemoryAccess("atomic" if root == "atomic" else "load", pointers[0], size)
        case ["mbarrier", *_] | ["cp", "async", "mbarrier", *_]:
            yield MemoryAccess(ptx.barrier_access(name), pointers[0], 8)
        case ["cp", "async", "ca" | "cg", "shared", "global", written, *partial]:
            yield MemoryAccess("load", operands[1], operands[2] if partial else int(written))
            yield MemoryAccess("store", operands[0], int(written))
        case ["ldmatrix" | "stmatrix" as root, *_]:
            yield MemoryAccess(ptx.KINDS[root[:2]], pointers[0], ptx.matrix_bytes(parts))
        case ["wmma", shape, "load" | "store" as kind, matrix, *_]:
            yield MemoryAccess(kind, pointers[0], ptx.fragment_bytes(shape, matrix, parts))
        case _:
            raise Undecodable(f"{name}: its extent in memory is not known")


def _masked(kind: str, pointer: Value, instruction: Instruction) -> Iterator[MemoryAccess]:
    """The vectoriser joins accesses with gaps between them, and masks the gaps out."""
    vector = instruction.type if kind == "load" else instruction.operands[0].type
    mask = next(operand for operand in instruction.operands if operand.type.scalar == I1)
    if not (lanes := mask.elements):
        raise Undecodable(f"{instruction.callee}: its mask is not a list of constants")
    size = vector.scalar.bits // 8
    for is_on, run in groupby(range(len(lanes)), lambda lane: lanes[lane].text == "true"):
        if is_on:
            first, *others = run
            yield MemoryAccess(kind, pointer, size * (1 + len(others)), offset=size * first)
