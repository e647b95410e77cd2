"""Null among pointers whose address space LLVM infers.

InferAddressSpaces converts null to the space of the pointers that it is chosen among. PTX's `cvta`
has no rule for null, so what comes back from shared or local memory is no longer null. A pointer
that comes from nothing but null gets no space at all, and the pass leaves broken IR.
"""

import re

from nvshim.backend.workarounds import disguises
from nvshim.ir.model import Function
from nvshim.ir.types import PTR

_NUMBER = re.compile(r"null\b|inttoptr \(i64 -?\d+ to ptr\)")  # such as (int *)-1, for "none"
_CHOICE_OF_NULL = re.compile(rf"= (?:phi ptr \[|select ).* (?:{_NUMBER.pattern})")


def make_null_global(function: Function) -> bool:
    """As a global pointer it still joins global ones, and keeps all others generic."""
    if not _CHOICE_OF_NULL.search(function.body or ""):
        return False
    nulls = [
        (each, index)
        for each in function.instructions()
        if each.opcode in ("phi", "select") and _NUMBER.search(each.text)
        for index, operand in enumerate(each.operands)
        if operand.type == PTR and _NUMBER.fullmatch(operand.text)
    ]
    for choice, index in nulls:
        choice.set_operand(index, disguises.as_global(choice.operands[index]))
    return bool(nulls)
