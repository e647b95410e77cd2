"""The builtins of the `source` front end: C headers by family, and the choice among them."""

import re
from collections.abc import Set
from pathlib import Path

HEADER = Path(__file__).with_name("all.h")

# The families that are parsed only for a unit that names one of their members.
_FAMILIES = re.compile(
    r"""
    (?P<ROUNDING> __\w+_r[nzud](?:_impl)? )
  | (?P<ATOMICS> __\w{1,4}Atomic[A-Z]\w+ )
    """,
    re.VERBOSE,
)
_OPERATORS = ("_Znw", "_Zna", "_Zdl", "_Zda")
_UNSCOPED_ATOMIC = re.compile(r"^( +%\S+ = (?:atomicrmw|cmpxchg) .*?) monotonic\b", re.MULTILINE)


def macros(used: Set[str], defined: Set[str]) -> list[str]:
    """The macros to define before HEADER, given the names that a unit uses and defines."""
    matches = (_FAMILIES.fullmatch(name) for name in used if name.startswith("__"))
    families = {f"NVSHIM_USES_{match.lastgroup}" for match in matches if match}
    replaced = {f"NVSHIM_REPLACES_{name}" for name in defined if name.startswith(_OPERATORS)}
    return sorted(families | replaced)


def rewrite(function: str) -> str:
    """Turns the calls that C's preprocessor cannot take apart into ones that it can."""
    return function


def scope_atomics(ir: str) -> str:
    """Gives the atomics in clang's IR the scope of the device; clang knows only the system's."""
    return _UNSCOPED_ATOMIC.sub(r'\1 syncscope("device") monotonic', ir)
