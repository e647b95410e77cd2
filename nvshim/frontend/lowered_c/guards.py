"""Guards: constructs that the lowered C loses, and that its text is not enough to restore."""

import re
from collections.abc import Iterator
from itertools import chain

from nvshim.frontend.lowered_c import layouts
from nvshim.frontend.lowered_c.preprocessed import Preprocessed
from nvshim.frontend.lowered_c.reader import PARENTHESES, Item, Kind
from nvshim.support.errors import Unsupported

_FOREIGN_TYPES = frozenset({"__float128", "_Float128", "_Float16", "__bf16", "_Complex"})
_SPACES = ("__shared__", "__constant__", "__managed__")  # cicc hoists these to file scope
_NOT_SCALAR_ARGUMENT = re.compile(
    rf"va_arg ?\((?>(?:[^(),]|{PARENTHESES})*), *+"
    r"(?![^()]*\* *\)|(?:(?:const|int|long|unsigned|double) ?)+\))"
)
_DROPPED_ATTRIBUTES = ("local_maxnreg", "__local_maxnreg__", "nv_abi")
_GRID_CONSTANT_QUERY = re.compile(r"__nv_(?:isGridConstant|cvta_\w*grid_constant)")
_NAN = re.compile(r"__builtin_nan\w*")
_PLAIN_NAN = re.compile(r'__builtin_nan[fl]?\s*\(\s*""\s*\)|quiet_NaN\s*\(\s*\)')
_NAN_ALTERED = re.compile(
    r"-[\s(]*(?:[\w:<>]|\(\w+\))*(?:__builtin_nan|quiet_NaN)|copysign|bit_cast"
)


def check(items: list[Item], kept: list[Item], source: Preprocessed) -> None:
    """Raises Unsupported with the first reason not to trust the kept code."""
    for reason in chain(
        _types(kept),
        layouts.faults(items, kept, source),
        _nans(kept, source),
        _dropped_attributes(source),
        _grid_constant_queries(kept, source),
    ):
        raise Unsupported(reason)


def _types(kept: list[Item]) -> Iterator[str]:
    for item in kept:
        for name in sorted(item.words & _FOREIGN_TYPES):
            yield f"it uses {name}, which the lowered C does not describe"
        if item.kind is Kind.FUNCTION and not item.words.isdisjoint(_SPACES):
            yield f"{item.name[:80]} declares a variable of another memory space in its body"
        # clang splits a struct into separate arguments, which va_arg does not put together again.
        if "__builtin_va_arg" in item.words and _NOT_SCALAR_ARGUMENT.search(item.code):
            yield "a variadic function reads an argument that may be a struct"
        # In arithmetic both compilers read long double as double, but nvcc gives it 16 bytes.
        if "double" in item.words and "long double" in item.code.replace("(long double)", ""):
            yield "it stores a long double, whose size the lowered C gets wrong"


def _nans(kept: list[Item], source: Preprocessed) -> Iterator[str]:
    """Every NaN constant prints alike, so trust only those that the source spells as plain."""
    for item in kept:
        if "__builtin_nan" not in item.code:
            continue
        for file, number, text in item.lines():
            if printed := len(_NAN.findall(text)):
                line = source.line(file, number)
                # Code keeps a minus sign, but an initialiser is folded first.
                is_folded = item.kind is Kind.VARIABLE or "-((__builtin_nan" not in text
                if printed > len(_PLAIN_NAN.findall(line)) or (
                    is_folded and _NAN_ALTERED.search(line)
                ):
                    yield f"the NaN at {file}:{number} may have a sign or payload"


def _dropped_attributes(source: Preprocessed) -> Iterator[str]:
    if "local_maxnreg" in source.text or "nv_abi" in source.text:
        for file, number in sorted(source.lines_naming(*_DROPPED_ATTRIBUTES)):
            yield f"the lowered C drops the register or ABI attribute at {file}:{number}"


def _grid_constant_queries(kept: list[Item], source: Preprocessed) -> Iterator[str]:
    """The libraries only ask where an object lies, but a user may rely on the answer."""
    if any(item.kind is Kind.PROTOTYPE and _GRID_CONSTANT_QUERY.match(item.name) for item in kept):
        files = {file for file, _ in source.lines_holding("grid_constant")}
        if not all(map(source.is_library, files)):
            yield "it asks about a __grid_constant__, which the lowered C drops"
