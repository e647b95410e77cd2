"""Finds kernels in which every pointer that is read from memory points to global memory.

The host and other kernels cannot name this kernel's shared or local memory. So that holds if the
kernel itself puts no pointer anywhere, and the unit takes no generic address of a `__constant__`.
"""

import re

from nvshim.ir import syntax
from nvshim.ir.model import Function, Instruction, Module, Type
from nvshim.transforms.addresses import GLOBAL

_POINTER_LOAD = " = load ptr, "
_CONSTANT_CAST = re.compile(r"(?:addrspacecast|ptrtoint) \(?ptr addrspace\(4\)")


def mark_as_global(module: Module) -> bool:
    """For a whole program's code. Returns whether any changed. Every value must have a name."""
    kernels = [each for each in module.kernels if _only_reads_pointers(each)]
    if not kernels or _takes_constant_address(module):
        return False
    for kernel in kernels:
        for load in kernel.instructions():
            if load.opcode == "load" and _POINTER_LOAD in load.text and load.next:
                name, raw = load.result, kernel.fresh_name("loaded")
                load.text = raw + load.text[len(name or "") :]
                after = load.next
                after.insert_before(f"{raw}.global = addrspacecast ptr {raw} to {GLOBAL}")
                after.insert_before(f"{name} = addrspacecast {GLOBAL} {raw}.global to ptr")
    return True


def _takes_constant_address(module: Module) -> bool:
    """Apart from LLVM's lists of what to keep."""
    variables = [each for each in module.globals.values() if not each.name.startswith("llvm.")]
    texts = [*(each.initializer for each in variables), *(each.body for each in module.definitions)]
    return any(
        _CONSTANT_CAST.search(text) and _CONSTANT_CAST.search(syntax.keywords(text))
        for text in filter(None, texts)
    )


def _only_reads_pointers(kernel: Function) -> bool:
    has_load = _POINTER_LOAD in (kernel.body or "")
    return has_load and not any(map(_may_publish_pointer, kernel.instructions()))


def _may_publish_pointer(instruction: Instruction) -> bool:
    opcode, text = instruction.opcode, instruction.text
    if "ptrtoint" in text and "ptrtoint" in syntax.keywords(text):  # in a constant, too
        return True
    if opcode == "store":
        return _may_hold_pointer(instruction.operands[0].type)
    if opcode in ("atomicrmw", "cmpxchg"):
        return _may_hold_pointer(instruction.operands[1].type)
    if opcode != "call" or (instruction.callee or "").startswith("llvm."):
        return False
    assembly = instruction.call.assembly
    is_given_pointer = any(_may_hold_pointer(each.type) for each in instruction.operands)
    return not assembly or (bool(assembly[0]) and is_given_pointer) or "cvta." in assembly[0]


def _may_hold_pointer(kind: Type) -> bool:
    return kind.kind in ("pointer", "named") or any(map(_may_hold_pointer, kind.members))
