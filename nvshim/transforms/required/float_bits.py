"""Keeps LLVM from trading operations on a float for those on its bits, or the other way.

PTX's `abs` and `neg` change a NaN, and under -ftz they and its tests flush a denormal.
"""

from nvshim.ir.model import Function
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.opaque import fenced

_APART = "noimplicitfloat"


@transform("separate-float-bits", required=True)
def separate_float_bits(function: Function, context: Context) -> None:
    function.attributes.add(_APART)
    # The attribute does not stop `bitcast(i) == 0.0` from becoming a test of `i`.
    for test in function.find("fcmp") if context.options.ftz else ():
        value, limit = test.operands
        is_float = value.type.text == "float" and value.is_local
        if is_float and test.predicate in ("oeq", "une") and limit.real == 0:
            context.fired(test, "the test flushes a denormal")
            test.set_operand(0, fenced(value, test))


@transform("allow-vectors", required=True)
def allow_vectors(function: Function, context: Context) -> None:
    """Ends separate-float-bits, whose attribute the vectoriser would take as a ban."""
    function.attributes.discard(_APART)


@transform("keep-flushing-signs", required=True)
def keep_flushing_signs(function: Function, context: Context) -> None:
    """Under -ftz, keeps `-x` from becoming an `xor` next to a cast from or to bits."""
    if not context.options.ftz:
        return
    casts = {each.result for each in function.find("bitcast")}
    for negation in [each for each in function.find("fneg") if each.type.text == "float"]:
        readers = [each for each in negation.users if each.opcode == "bitcast"]
        for each in readers + [negation] * (negation.operands[0].text in casts):
            context.fired(each, "the negation flushes a denormal")
            each.set_operand(0, fenced(each.operands[0], each))
