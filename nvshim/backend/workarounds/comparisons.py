"""Writes a float's ordered comparison with a constant as the opposite of an unordered one.

ptxas works out the range of `abs`, a square, `ex2`, `sin` and their like, and forgets NaN. It then
takes `setp.ge` of `|x|` and 0 to be true. It leaves `setp.ltu` alone, and LLVM need not choose the
form that nvcc does. Machine code negates a predicate for nothing.
"""

import re

_ORDERED = re.compile(
    r"^\tsetp\.(?P<order>[lg][te])(?P<type>(?:\.ftz)?\.f32) \t(?P<result>%p\d+), "
    r"(?P<operands>[^;\n]*\b0f[^;\n]*);$",
    re.MULTILINE,
)
_OPPOSITE = {"lt": "geu", "le": "gtu", "gt": "leu", "ge": "ltu"}


def negate_unordered(ptx: str) -> str:
    return _ORDERED.sub(_rewrite, ptx)


def _rewrite(test: re.Match[str]) -> str:
    result = test["result"]
    return (
        f"\tsetp.{_OPPOSITE[test['order']]}{test['type']} \t{result}, {test['operands']};\n"
        f"\tnot.pred \t{result}, {result};"
    )
