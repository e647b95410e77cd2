"""Tells accesses to local and shared arrays the alignment that their addresses have.

    load float, %tile[4 * i], align 4    =>    load float, %tile[4 * i], align 16

LLVM works this out once, early in -O3. After unrolling there is more to find, and only with it do
neighbouring accesses, copies and fills become 16 bytes wide.

Legal because the alignment is proved from the array's own and from each term of the index.
"""

from nvshim.analysis.affine import Affine
from nvshim.analysis.effects import COPIES
from nvshim.ir.model import Function
from nvshim.ir.types import AddressSpace
from nvshim.transforms.transform import Context, transform

_NEAR = (AddressSpace.SHARED, AddressSpace.LOCAL)


@transform("infer-alignment", at_any_size=True)
def infer_alignment(function: Function, context: Context) -> None:
    if not function.uses_space(*_NEAR):
        return
    affine, raised = function.get(Affine), []
    for each in function.find("load", "store", "call"):
        if each.opcode != "call":
            is_near = not each.flags and each.pointer.type.address_space in _NEAR
            if is_near and (known := affine.divisor(each.pointer)) > each.alignment:
                each.alignment = known
                raised.append(each)
        elif each.calls(COPIES) and any(v.type.address_space in _NEAR for v in each.operands):
            for at, end in enumerate(each.operands[:2]):
                if end.type.kind == "pointer" and (known := affine.divisor(end)) > end.alignment:
                    each.set_operand(at, end.aligned(known))
                    raised.append(each)
    if raised:
        context.fired(raised[0], f"accesses better aligned than their type says: {len(raised)}")
