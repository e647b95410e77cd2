"""`__restrict__` on a kernel's parameter, which says nothing about other threads.

LLVM's `noalias` does: no barrier can touch such memory, so stores before one are dropped. It can
once the pointer has escaped, so the kernel starts by handing it to empty assembly. The parameter
still aliases no other, and between two synchronisation points LLVM uses that as before.
The transform relax-restrict takes the escape back for memory that is only read.
"""

from nvshim.analysis.effects import RESTRICT_ESCAPE
from nvshim.analysis.synchronisation import Callees, has_point
from nvshim.ir.model import Module

_ESCAPE = 'call void asm sideeffect "", "{}"({}) nounwind memory(inaccessiblemem: write)'


def share_with_other_threads(module: Module) -> None:
    restricted = {
        kernel: parameters
        for kernel in module.kernels
        if (parameters := [each for each in kernel.parameters if "noalias" in each.attributes])
    }
    points = restricted and Callees(module, has_point)
    for kernel, parameters in restricted.items():
        if points and points.reach_one(kernel.name):
            first = kernel.start
            for each in parameters:
                first.insert_before(_ESCAPE.format(RESTRICT_ESCAPE, each.value))
