"""Finds kernels in which every pointer that is read from memory points to global memory.

The host and other kernels cannot name this kernel's shared or local memory. So that holds if the
kernel itself puts no pointer anywhere, and the unit takes no generic address of a `__constant__`.
"""

import re

from nvshim.ir.model import Function, Module
from nvshim.optimizer.addresses import GLOBAL

_POINTER_LOAD = " = load ptr, "
_CONSTANT_ADDRESS = re.compile(  # apart from LLVM's lists of what to keep
    r"^(?!@llvm\.).*(?:addrspacecast|ptrtoint) \(?ptr addrspace\(4\)", re.MULTILINE
)
_MAY_PUBLISH_POINTER = re.compile(
    r"^ +store (?:atomic |volatile )*(?:ptr|[<{[%][^%@\n]*\bptr\b|%)|\bptrtoint\b"
    r"|= (?:atomicrmw|cmpxchg) .*, ptr "
    r"|\bcall (?!.*(?:@llvm\.| asm ))"
    r"| asm .*(?:cvta|[( ]ptr )",
    re.MULTILINE,
)


def mark_as_global(module: Module) -> bool:
    """For a whole program's code. Returns whether any changed. Every value must have a name."""
    kernels = [each for each in module.kernels if _only_reads_pointers(each)]
    if not kernels or _CONSTANT_ADDRESS.search(str(module)):
        return False
    for kernel in kernels:
        for load in kernel.instructions():
            if _POINTER_LOAD in load.text and load.next:
                name, raw = load.result, kernel.fresh_name("loaded")
                load.text = raw + load.text[len(name or "") :]
                after = load.next
                after.insert_before(f"{raw}.global = addrspacecast ptr {raw} to {GLOBAL}")
                after.insert_before(f"{name} = addrspacecast {GLOBAL} {raw}.global to ptr")
    return True


def _only_reads_pointers(kernel: Function) -> bool:
    body = kernel.body or ""
    return _POINTER_LOAD in body and not _MAY_PUBLISH_POINTER.search(body)
