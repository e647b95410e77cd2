"""Merges the IR of units into one module."""

import re
from collections.abc import Iterator, Set

from nvshim.frontend.semantics import dynamic_shared
from nvshim.ir import llvm
from nvshim.ir.model import Function, Global, Module
from nvshim.support.demangle import demangle
from nvshim.support.errors import NvshimError

_WORD = re.compile(r"[\w$]+")  # of PTX


def symbols(module: Module) -> Iterator[Function | Global]:
    """The functions and variables that other units can name."""
    return (s for s in module.symbols if not s.is_private and not s.name.startswith("llvm."))


def is_strong(symbol: Function | Global) -> bool:
    return not symbol.is_declaration and symbol.linkage == "external"


class Merger:
    """Takes units one by one, and remembers which of them has which symbol."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._alignments: dict[str, int] = {}
        self._definers: dict[str, str] = {}
        self._mentioners: dict[str, str] = {}

    def add(self, name: str, ir: str) -> None:
        for symbol in symbols(Module.parse(ir)):
            self._mentioners.setdefault(symbol.name, name)
            if is_strong(symbol):
                self._define(symbol.name, name)
            if isinstance(symbol, Global) and symbol.alignment:
                known = self._alignments.get(symbol.name, 1)
                self._alignments[symbol.name] = max(known, symbol.alignment)
        self._texts.append(ir)

    def _define(self, symbol: str, unit: str) -> None:
        if first := self._definers.get(symbol):
            readable = "" if demangle(symbol) == symbol else f" ({demangle(symbol)})"
            raise NvshimError(
                f"multiple definition of '{symbol}'{readable} in {unit}, first defined in {first}"
            )
        self._definers[symbol] = unit

    def unit_of(self, symbol: str) -> str | None:
        """The unit that defines a symbol, or else the first that mentions it."""
        return self._definers.get(symbol) or self._mentioners.get(symbol)

    def merged(self) -> Module:
        module = Module.parse(llvm.link(self._texts))
        # LLVM keeps one unit's declaration, but the code of each relies on its own alignment.
        for name, alignment in self._alignments.items():
            if name in module.globals:
                module.globals[name].alignment = alignment
        dynamic_shared.unite(module)
        return module


def internalize(module: Module, needed: Set[str]) -> None:
    """Hide each device function that no outside code names, so that LLVM may inline and drop it.

    Kernels and variables stay visible, since the host finds them by name.
    """
    functions = module.definitions
    statements = filter(None, (call.assembly for each in functions for call in each.assembly()))
    in_assembly = {word for each in set(statements) for word in _WORD.findall(each.template)}
    for function in functions:
        if function.is_private or function.is_kernel:
            continue
        if function.name in needed or function.name in in_assembly:
            function.linkage = function.linkage.replace("linkonce", "weak")
        else:
            function.linkage, function.qualifiers = "internal", []
