"""Writes a float's ordered comparison with a constant as the opposite of an unordered one.

ptxas works out the range of `abs`, a square, `ex2`, `sin` and their like, and forgets NaN. It then
takes `setp.ge` of `|x|` and 0 to be true. It leaves `setp.ltu` alone, and LLVM need not choose the
form that nvcc does. Machine code negates a predicate for nothing.
"""

from nvshim.formats.ptx.listing import Listing, Site

_OPPOSITE = {
    f"setp.{order}{flush}.f32": f"setp.{opposite}{flush}.f32"
    for order, opposite in {"lt": "geu", "le": "gtu", "gt": "leu", "ge": "ltu"}.items()
    for flush in ("", ".ftz")
}


def negate_unordered(ptx: str) -> str:
    listing = Listing(ptx)
    tests = (each for each in listing.find(*_OPPOSITE) if each.is_generated and _has_constant(each))
    return listing.edited((each, _negated(each)) for each in tests)


def _has_constant(test: Site) -> bool:
    return any(each.startswith("0f") for each in test.operands)


def _negated(test: Site) -> str:
    result = test.operands[0]
    return f"{_OPPOSITE[test.opcode]} \t{test.arguments};\n\tnot.pred \t{result}, {result};"
