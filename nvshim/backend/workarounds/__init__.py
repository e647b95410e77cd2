"""Every workaround for a fault of LLVM 22. docs/llvm-workarounds.md describes them.

To go without one, take its row out of WORKAROUNDS. The table is read at each use.
"""

from collections.abc import Callable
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
    fault: str
    options: Callable[[str, bool], str] | None = None  # takes what `llvm_options` does
    # These two say if they changed anything.
    disguise: Callable[[Function], bool] | None = None  # for as long as `passes` run
    passes: tuple[str, ...] = ()
    before_selection: Callable[[Function], bool] | None = None
    after_printing: Callable[[str], str] | None = None


WORKAROUNDS = (
    Workaround(
        "guarded-shift",
        f"{_PULL}201165",
        "A test of a 64-bit shift count is dropped, though PTX reads only 32 bits of the count",
        before_selection=shifts.hide_wide_guards,
    ),
    Workaround(
        "top-bit-shift",
        f"{_PULL}200924",
        "A widened shift into the sign bit becomes a product with the wrong sign",
        before_selection=shifts.let_top_bit_wrap,
    ),
    Workaround(
        "narrow-index",
        f"{_PULL}204278",
        "An address is worked out from another as if an index of 8 or 16 bits could not wrap",
        disguise=indices.hide_narrow,
        passes=("slsr", "separate-const-offset-from-gep", "load-store-vectorizer"),
    ),
    Workaround(
        "wrapped-index",
        f"{_PULL}204278",
        "The same, for a signed index of 32 bits",
        disguise=indices.hide_wrapping,
        passes=("slsr", "separate-const-offset-from-gep"),
    ),
    Workaround(
        "truncated-index",
        f"{_PULL}221381",
        "A constant is moved out of an index that is truncated and extended again",
        disguise=indices.hide_truncation,
        passes=("separate-const-offset-from-gep",),
    ),
    Workaround(
        "false-neighbours",
        f"{_PULL}223500",
        "Accesses are merged whose distance is small only in the width of their index",
        disguise=indices.hide_false_neighbours,
        passes=("load-store-vectorizer",),
    ),
    Workaround(
        "two-views",
        None,
        "Accesses with one base and index are merged, though their elements differ in size",
        disguise=views.hide_other_views,
        passes=("load-store-vectorizer",),
    ),
    Workaround(
        "null-pointer",
        f"{_ISSUE}171890",
        "Null does not stay null among shared or local pointers, and on its own breaks the IR",
        disguise=nulls.make_null_global,
        passes=("infer-address-spaces",),
    ),
    Workaround(
        "lost-move",
        f"{_PULL}200469",
        "A large memmove between two address spaces is deleted",
        before_selection=copies.move_in_one_space,
    ),
    Workaround(
        "late-load",
        f"{_PULL}201177",
        "A large load and its store become a loop that ignores overlap and the stores between",
        before_selection=copies.load_before_storing,
    ),
    Workaround(
        "short-negation",
        f"{_ISSUE}160482",
        "Negation is narrowed to 16 bits, where ptxas gets -32768 wrong",
        after_printing=negation.negate_in_32_bits,
    ),
    Workaround(
        "ordered-comparison",
        None,
        "A float is compared in a form that ptxas folds as if it could not be NaN",
        after_printing=comparisons.negate_unordered,
    ),
    Workaround(
        "narrow-store",
        None,
        "The low bits of a float are stored in a form that ptxas takes for a conversion",
        after_printing=narrow_stores.cut_before_storing,
    ),
    Workaround(
        "widened-address",
        None,
        "GVN aborts when two functions extend the same constant address",
        options=gvn.spare_widened_addresses,
    ),
)


def llvm_options(ir: str = "", optimized: bool = True) -> list[str]:
    """For generating code from this IR, or for optimising it. Those for no IR undo them."""
    return [each.options(ir, optimized) for each in WORKAROUNDS if each.options]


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
