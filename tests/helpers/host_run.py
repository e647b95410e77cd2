"""Runs a function of device IR on this processor."""

import ctypes
import random
import re

import llvmlite.binding as binding

from nvshim.ir import llvm

POINTER = "ptr addrspace(1)"
HEAD = f"define i64 @f({POINTER} %a, {POINTER} %b, i64 %x) {{\nentry:"
NOISE = random.Random(0).randbytes(4096)


def results(ir, cases, contents=NOISE):
    """What `f` returns and leaves in memory, for each (offset of a, offset of b, x)."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(opt=0)
    llvm.verify(ir)
    ir = re.sub(r'call i1 asm sideeffect "[^"]*%nsmid.*', "or i1 false, false", ir)  # opaque.never
    engine = binding.create_mcjit_compiler(binding.parse_assembly(ir), machine)
    engine.finalize_object()
    function = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 4)(engine.get_function_address("f"))
    found = []
    for a, b, x in cases:
        memory = ctypes.create_string_buffer(len(contents) + 16)
        start = -ctypes.addressof(memory) % 16
        memory[start : start + len(contents)] = contents
        base = ctypes.addressof(memory) + start
        found.append((function(base + a, base + b, x), memory[start : start + len(contents)]))
    return found
