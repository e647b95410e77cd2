"""Makes `count += test` one predicated addition, where ptxas would add and then select."""

import re

_TALLY = re.compile(
    r"^(?P<choice>\tselp\.b32\s+(?P<amount>%r\d+), (?P<step>-?1), 0, (?P<test>%p\d+);\n)"
    r"\tadd\.s32\s+(?P<sum>%r\d+), (?:(?P<left>%r\d+), (?P=amount)|(?P=amount), (?P<right>%r\d+));",
    re.MULTILINE,
)
# The choice stays for its other users, and ptxas drops it if there are none.
_PREDICATED = (
    r"\g<choice>\tmov.b32 \t\g<sum>, \g<left>\g<right>;\n"
    r"\t@\g<test> add.s32 \t\g<sum>, \g<sum>, \g<step>;"
)


def add_under_predicates(ptx: str) -> str:
    return _TALLY.sub(_PREDICATED, ptx)
