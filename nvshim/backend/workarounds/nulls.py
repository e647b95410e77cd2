"""Null among pointers whose address space LLVM infers.

InferAddressSpaces converts null to the space of the pointers that it is chosen among. PTX's `cvta`
has no rule for null, so what comes back from shared or local memory is no longer null. A pointer
that comes from nothing but null gets no space at all, and the pass leaves broken IR.
"""

from nvshim.backend.workarounds import disguises
from nvshim.ir.model import Function
from nvshim.ir.types import PTR


def make_null_global(function: Function) -> bool:
    """As a global pointer it still joins global ones, and keeps all others generic."""
    if not function.constants("null", "inttoptr"):  # such as (int *)-1, for "none"
        return False
    disguised = disguises.as_global(function)
    nulls = [
        (each, index, operand)
        for each in function.find("phi", "select")
        for index, operand in enumerate(each.operands)
        if operand.type == PTR and operand.text in disguised
    ]
    for choice, index, null in nulls:
        choice.set_operand(index, null.named(disguised[null.text]))
    return bool(nulls)
