"""Keeps the zero of `0 + x*x + y*y`, without which LLVM fuses the other square than nvcc."""

from nvshim.ir.model import Function
from nvshim.transforms.utils.opaque import fenced

_ZERO = "0.000000e+00"


def keep_zero_terms(function: Function) -> None:
    """Takes canonical IR."""
    definitions = function.definitions() if function.find("fmul") else {}
    for total in function.find("fadd") if definitions else ():
        terms = [definitions.get(each.text) for each in total.operands]
        if not any(term and term.opcode == "fmul" for term in terms):
            continue
        for user in (total, *(term for term in terms if term and term.opcode == "phi")):
            for at, operand in enumerate(user.operands):
                if operand.text == _ZERO and operand.type.text in ("float", "double"):
                    user.set_operand(at, fenced(operand, function.start))
