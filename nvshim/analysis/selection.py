"""What patterns of kernels select, in `kernel`, `no-NAME` and `opt`."""

import re
from collections.abc import Iterable, Set
from fnmatch import fnmatchcase

from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Function, Module
from nvshim.support.demangle import full_name

Patterns = tuple[str, ...] | None  # None selects everything
_BRACKETS = re.compile(r"<[^<>]*>|\([^()]*\)")


def matches(patterns: Patterns, symbol: str) -> bool:
    """Whether a kernel is selected. A pattern is the shell's, and must match a whole name.

    `void a::k<int>(int*)` is also known as `a::k<int>`, `a::k`, `k<int>`, `k` and by its symbol.
    Spaces do not count, so that `k<1,2>` is `k<1, 2>`.
    """
    if patterns is None:
        return True
    names, wanted = ([e.replace(" ", "") for e in some] for some in (_names(symbol), patterns))
    return any(name == each or fnmatchcase(name, each) for name in names for each in wanted)


def nearest(pattern: str, symbols: Iterable[str], count: int) -> list[str]:
    from difflib import get_close_matches

    def brevity(name: str) -> tuple[bool, int]:
        return ("<" in name) != ("<" in pattern), len(name)

    names = {min(filter(None, _names(each)), key=brevity) for each in symbols}
    return get_close_matches(pattern, names, count, cutoff=0)


def short_name(symbol: str) -> str:
    """Without its result and parameters, such as `a::k<int>`. It is a pattern for the kernel."""
    full, names = full_name(symbol), _names(symbol)[2:]
    return max((each for each in names if not each.endswith(")") and each), key=len, default=full)


def _names(symbol: str) -> list[str]:
    full = outline = full_name(symbol)
    while (blanked := _BRACKETS.sub(lambda match: "#" * len(match[0]), outline)) != outline:
        outline = blanked
    start = outline.rfind(" ") + 1
    bare_end = len(outline.rstrip("#"))
    starts = {start, max(start, outline.rfind(":") + 1)}
    ends = {bare_end, len(full), *(at for at in range(bare_end, len(full)) if full[at] == "(")}
    return [symbol, full, *(full[first:last] for first in starts for last in ends)]


def kernels(module: Module, patterns: Patterns) -> list[Function]:
    return [kernel for kernel in module.kernels if matches(patterns, kernel.name)]


def functions(module: Module, patterns: Patterns) -> list[Function]:
    """The selected kernels, and every definition that they may call."""
    if patterns is None:
        return module.definitions
    graph = CallGraph(module)
    reached = set(graph.reach(kernel.name for kernel in kernels(module, patterns)))
    if reached & graph.calls_indirectly:
        reached.update(graph.reach(graph.address_taken))
    return [function for function in module.definitions if function.name in reached]


def exclusive(module: Module, names: Set[str]) -> set[str]:
    """These functions, and what they call that no other kernel does."""
    graph = CallGraph(module)
    others = graph.reach(each.name for each in module.kernels if each.name not in names)
    return {*names, *set(graph.reach(names & graph.callees.keys())).difference(others)}
