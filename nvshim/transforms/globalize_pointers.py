"""Says that the pointers which a kernel reads from memory point to global memory.

    %p = load ptr, %table    =>    %p = addrspacecast (load ptr, %table) to global and back

Accesses through them then need no test of their address space.

Legal because the host and other kernels cannot name this kernel's shared or local memory. So it
holds if the kernel itself puts no pointer anywhere, and the whole program, which must be this
unit, takes no generic address of a `__constant__`.
"""

from nvshim.analysis import inline_ptx
from nvshim.analysis.effects import ATOMICS
from nvshim.ir.model import Function, Instruction, Module, Type
from nvshim.ir.types import GLOBAL, PTR, AddressSpace
from nvshim.transforms.transform import Context, kernels, transform


@transform("globalize-pointers", on=kernels, at_any_size=True)
def globalize_pointers(kernel: Function, context: Context) -> None:
    loads = [each for each in kernel.find("load") if each.type == PTR and not each.flags]
    if not loads or context.options.relocatable:
        return
    makes_integers = any(kind == "ptrtoint" for kind, _ in kernel.casts())
    if makes_integers or any(map(_may_publish_pointer, kernel.find("store", "call", *ATOMICS))):
        context.missed(loads[0], "the kernel may itself put a pointer in memory")
    elif context.get(_takes_constant_address):
        context.missed(loads[0], "the unit takes the address of a __constant__ variable")
    else:
        for load in loads:
            context.fired(load, "the loaded pointer is to global memory")
            name, raw = load.name, kernel.fresh_name("loaded")
            load.text = load.renamed({name: raw})
            cast = load.insert_after(f"{raw}.global = addrspacecast ptr {raw} to {GLOBAL}")
            cast.insert_after(f"{name} = addrspacecast {cast.value} to ptr")


def _takes_constant_address(module: Module) -> bool:
    """Apart from LLVM's lists of what to keep."""
    variables = [each for each in module.globals.values() if not each.name.startswith("llvm.")]
    casts = [each.casts() for each in variables]
    casts += [each.casts() for each in module.definitions]
    return any(space == AddressSpace.CONSTANT for each in casts for _, space in each)


def _may_publish_pointer(instruction: Instruction) -> bool:
    if instruction.opcode != "call":
        return _may_hold_pointer(instruction.named_type)
    if instruction.calls("llvm."):
        return False
    if not (assembly := instruction.assembly) or inline_ptx.parse(assembly.template) is None:
        return True
    opcodes = inline_ptx.opcodes(assembly.template)
    is_given_pointer = any(_may_hold_pointer(each.type) for each in instruction.operands)
    return (bool(assembly.template) and is_given_pointer) or any(
        each.startswith("cvta.") for each in opcodes
    )


def _may_hold_pointer(kind: Type) -> bool:
    return kind.kind in ("pointer", "named") or any(map(_may_hold_pointer, kind.members))
