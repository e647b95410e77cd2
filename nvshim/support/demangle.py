"""C++ symbol names as people write them, through the C++ runtime that nvcc itself needs."""

import ctypes
import os
import re
from functools import cache

from nvshim.support import process

_LONGEST_DEMANGLED = 1024  # the C++ runtime refuses longer symbols, such as CUTLASS's
# Under -rdc a static name gains this, then a module id of the given length, then "_".
_STATIC_PREFIX = re.compile(r"__nv_static_(\d{1,4})_")


@cache
def _runtime() -> ctypes.CDLL:
    return ctypes.CDLL("libstdc++.so.6")


@cache
def demangle(symbol: str) -> str:
    """The demangled name, or `symbol` itself if it is not a mangled one."""
    if prefix := _STATIC_PREFIX.match(symbol):
        symbol = symbol[prefix.end() + int(prefix[1]) + 1 :] or symbol
    if not symbol.startswith("_Z"):
        return symbol
    function = _runtime()["__cxa_demangle"]
    function.restype = ctypes.POINTER(ctypes.c_char)
    buffer = function(symbol.encode(errors="surrogateescape"), None, None, None)
    if not buffer:
        return symbol
    name = ctypes.string_at(buffer).decode(errors="surrogateescape")
    _runtime().free(buffer)
    return name


def split_parameters(name: str) -> tuple[str, str]:
    """`void k<int>` and `int*, float` for `void k<int>(int*, float)`."""
    depth = 0
    for at in reversed(range(len(name)) if name.endswith(")") else ()):
        depth += (name[at] == ")") - (name[at] == "(")
        if not depth:
            return name[:at], name[at + 1 : -1]
    return name, ""


@cache
def full_name(symbol: str) -> str:
    """For matching and showing, since a very long symbol costs a process."""
    name = demangle(symbol)
    if name == symbol and len(symbol) > _LONGEST_DEMANGLED and process.which("c++filt"):
        done = process.capture(["c++filt", "--no-recurse-limit", "--no-verbose", "--", symbol])
        return os.fsdecode(done.stdout).strip() or symbol
    return name
