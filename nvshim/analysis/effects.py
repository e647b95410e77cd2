"""What an instruction does to global memory, and whether it may run where it did not before."""

from enum import Enum

from nvshim.ir.model import Instruction
from nvshim.ir.types import AddressSpace

# Short, and harmless wherever it runs.
ARITHMETIC = frozenset(
    {
        *("add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor", "zext", "sext", "trunc"),
        *("icmp", "select", "freeze", "getelementptr", "addrspacecast", "bitcast"),
        *("fcmp", "fadd", "fsub", "fmul", "fneg"),
    }
)
DIVISIONS = ("udiv", "urem", "sdiv", "srem")
ATOMICS = ("atomicrmw", "cmpxchg")
MIN_MAX = ("llvm.smin.", "llvm.smax.", "llvm.umin.", "llvm.umax.")
COPIES = ("llvm.memcpy.p", "llvm.memmove.p", "llvm.memset.p")
# These end in a branch to a slow path.
ROUNDED_INTRINSICS = ("llvm.sqrt.", *(f"llvm.nvvm.{each}.r" for each in ("sqrt", "rcp", "div")))
REGISTER = "llvm.nvvm.read.ptx.sreg."
# The constraints by which nvshim knows its own empty assembly. Neither touches global memory.
SHARED_MARK, RESTRICT_ESCAPE = "l,~{lockstep}", "l,~{restrict}"

_NOT_GLOBAL = (AddressSpace.SHARED, AddressSpace.CONSTANT, AddressSpace.LOCAL, AddressSpace.PARAM)


class Effect(Enum):
    READ = "read"
    WRITE = "write"  # or anything else that a load may not be moved across


def effect(instruction: Instruction) -> Effect | None:
    opcode = instruction.opcode
    if opcode in ("load", "store"):
        if instruction.flags:  # volatile or atomic
            return Effect.WRITE
        if instruction.pointer.type.address_space in _NOT_GLOBAL:
            return None
        return Effect.READ if opcode == "load" else Effect.WRITE
    if opcode == "call":
        return None if _is_harmless(instruction) else Effect.WRITE
    return Effect.WRITE if opcode in (*ATOMICS, "fence", "va_arg") else None


def _is_harmless(call: Instruction) -> bool:
    if (assembly := call.assembly) and call.call.is_volatile:
        return assembly.constraints in (SHARED_MARK, RESTRICT_ESCAPE)
    attributes = callee.attributes if (callee := call.called) else call.call_attributes
    return attributes.get("memory") == "none" and "willreturn" in attributes


def is_empty_assembly(instruction: Instruction) -> bool:
    """Such a statement only holds LLVM back, so it may be copied, and it costs nothing."""
    return (assembly := instruction.assembly) is not None and not assembly.template


def has_constraints(instruction: Instruction, constraints: str) -> bool:
    return (assembly := instruction.assembly) is not None and assembly.constraints == constraints


def is_plain_global(access: Instruction) -> bool:
    """Whether it is a load or a store of global memory, neither volatile nor atomic."""
    is_plain = access.opcode in ("load", "store") and not access.flags
    return is_plain and access.pointer.type.address_space == AddressSpace.GLOBAL
