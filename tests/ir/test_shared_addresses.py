"""32-bit addresses of shared memory, as lifted IR has them, in several kernels at once."""

import sys

ADDRESS = "ptrtoint (ptr addrspace(3) @bytes to i32)"
KERNEL = f"""
define ptx_kernel void @NAME(ptr addrspace(1) %out, i32 %n) {{
entry:
  br label %loop
loop:
  %at = phi i32 [ {ADDRESS}, %entry ], [ %next, %loop ]
  %wide = zext i32 %at to i64
  %pointer = inttoptr i64 %wide to ptr addrspace(3)
  %next = load i32, ptr addrspace(3) %pointer
  %more = icmp ne i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  %first = zext i32 {ADDRESS} to i64
  store i64 %first, ptr addrspace(1) %out
  ret void
}}
"""
EMIT = """
import sys
from nvshim.optimizer.codegen import emit_ptx
from nvshim.unit import CodeOptions
print(emit_ptx(sys.stdin.read(), CodeOptions("sm_90"), (8, 0)))
"""


def test_code_generation_survives_them(run, root):
    ir = 'target triple = "nvptx64-nvidia-cuda"\n@bytes = external addrspace(3) global [0 x i8]\n'
    ir += KERNEL.replace("NAME", "one") + KERNEL.replace("NAME", "two")
    assert run(sys.executable, "-c", EMIT, stdin=ir, cwd=root).stdout.count("ld.shared") == 2
