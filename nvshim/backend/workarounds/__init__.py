"""Every workaround for a fault of LLVM 22. docs/llvm-workarounds.md describes them.

To go without one, take its row out of WORKAROUNDS. The table is read at each use.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from nvshim.backend.workarounds import (
    comparisons,
    copies,
    disguises,
    gvn,
    indices,
    narrow_stores,
    negation,
    nulls,
    shifts,
    views,
)
from nvshim.ir.model import Function, Module

_PULL = "https://github.com/llvm/llvm-project/pull/"
_ISSUE = "https://github.com/llvm/llvm-project/issues/"


@dataclass(frozen=True)
class Workaround:
    name: str
    report: str | None
    options: Callable[[Sequence[Function], bool], str] | None = None  # see `llvm_options`
    # These two say if they changed anything.
    disguise: Callable[[Function], bool] | None = None  # for as long as `passes` run
    passes: tuple[str, ...] = ()
    before_selection: Callable[[Function], bool] | None = None
    after_printing: Callable[[str], str] | None = None


WORKAROUNDS = (
    Workaround("guarded-shift", f"{_PULL}201165", before_selection=shifts.hide_wide_guards),
    Workaround("top-bit-shift", f"{_PULL}200924", before_selection=shifts.let_top_bit_wrap),
    Workaround(
        "narrow-index",
        f"{_PULL}204278",
        disguise=indices.hide_narrow,
        passes=("slsr", "separate-const-offset-from-gep", "load-store-vectorizer"),
    ),
    Workaround(
        "wrapped-index",
        f"{_PULL}204278",
        disguise=indices.hide_wrapping,
        passes=("slsr", "separate-const-offset-from-gep"),
    ),
    Workaround(
        "truncated-index",
        f"{_PULL}221381",
        disguise=indices.hide_truncation,
        passes=("separate-const-offset-from-gep",),
    ),
    Workaround(
        "false-neighbours",
        f"{_PULL}223500",
        disguise=indices.hide_false_neighbours,
        passes=("load-store-vectorizer",),
    ),
    Workaround(
        "two-views", None, disguise=views.hide_other_views, passes=("load-store-vectorizer",)
    ),
    Workaround(
        "null-pointer",
        f"{_ISSUE}171890",
        disguise=nulls.make_null_global,
        passes=("infer-address-spaces",),
    ),
    Workaround("lost-move", f"{_PULL}200469", before_selection=copies.move_in_one_space),
    Workaround("late-load", f"{_PULL}201177", before_selection=copies.load_before_storing),
    Workaround("short-negation", f"{_ISSUE}160482", after_printing=negation.negate_in_32_bits),
    Workaround("ordered-comparison", None, after_printing=comparisons.negate_unordered),
    Workaround("narrow-store", None, after_printing=narrow_stores.cut_before_storing),
    Workaround("widened-address", None, options=gvn.spare_widened_addresses),
)


def llvm_options(module: Module | None = None, optimized: bool = True) -> list[str]:
    """For generating code from this module, or for optimising it. Those for none undo them."""
    functions = module.definitions if module else []
    return [each.options(functions, optimized) for each in WORKAROUNDS if each.options]


def disguise(module: Module, only_for: str | None = None) -> bool:
    """Edit IR for the back end's IR passes, or for one of them. Says if anything changed."""
    chosen = [each for each in WORKAROUNDS if only_for in (None, *each.passes)]
    return _edit(module, [each.disguise for each in chosen if each.disguise])


def reveal(module: Module) -> bool:
    """Undo `disguise`, once those passes have run."""
    return _edit(module, [disguises.remove])


def before_selection(module: Module) -> bool:
    """Edit IR that no pass will simplify again. Says if anything changed."""
    return _edit(module, [each.before_selection for each in WORKAROUNDS if each.before_selection])


def _edit(module: Module, edits: list[Callable[[Function], bool]]) -> bool:
    changes = [edit(function) for function in module.definitions for edit in edits]
    return any(changes)


def after_printing(ptx: str) -> str:
    for each in WORKAROUNDS:
        if each.after_printing:
            ptx = each.after_printing(ptx)
    return ptx
