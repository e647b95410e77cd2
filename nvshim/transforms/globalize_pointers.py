"""Says that the pointers which a kernel reads from memory point to global memory.

    %p = load ptr, %table    =>    %p = addrspacecast (load ptr, %table) to global and back

LLVM knows that only of a kernel's own parameters. A generic access may alias shared memory, an
atomic one branches on its address, and most transforms leave both alone.

Legal because no other thread can put another kind of pointer in memory if no thread of the kernel
does. The address of a `__constant__` outlasts a launch, so the whole program must store none.
"""

from nvshim.analysis.escapes import Escapes
from nvshim.ir.model import Function, Instruction
from nvshim.ir.types import GLOBAL, PTR
from nvshim.transforms.transform import Context, kernels, transform


@transform("globalize-pointers", on=kernels, at_any_size=True)
def globalize_pointers(kernel: Function, context: Context) -> None:
    loaded = [each for each in kernel.find("load", "inttoptr") if _is_loaded_pointer(each)]
    if not loaded or context.options.relocatable:
        return
    if not context.get(Escapes).only_global(kernel):
        context.missed(loaded[0], "memory may hold a pointer to shared, local or constant memory")
        return
    for each in loaded:
        context.fired(each, "the loaded pointer is to global memory")
        there, back = kernel.fresh_name("placed"), kernel.fresh_name("generic")
        kernel.replace_uses(each.name, back)
        cast = each.insert_after(f"{there} = addrspacecast {each.value} to {GLOBAL}")
        cast.insert_after(f"{back} = addrspacecast {cast.value} to ptr")


def _is_loaded_pointer(made: Instruction) -> bool:
    """SROA copies the pointers of a struct as integers."""
    if made.type != PTR or made.opcode == "load":
        return made.type == PTR
    source = made.function.definitions().get(made.operands[0].text)
    return source is not None and source.opcode == "load" and source.type.bits == 64
