"""Every workaround for a fault of LLVM 22. docs/llvm-workarounds.md describes them.

To go without one, take its row out of WORKAROUNDS. The table is read at each use.
"""

from collections.abc import Callable
from dataclasses import dataclass

from nvshim.ir.model import Function, Module
from nvshim.optimizer.workarounds import gvn, narrow_stores, shifts

_PULL = "https://github.com/llvm/llvm-project/pull/"


@dataclass(frozen=True)
class Workaround:
    name: str
    report: str | None
    fault: str
    options: Callable[[str], str] | None = None  # an option of LLVM's for this IR
    before_selection: Callable[[Function], bool] | None = None  # says if it changed anything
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


def llvm_options(ir: str = "") -> list[str]:
    """The options for generating code from this IR. Those for no IR undo them."""
    return [each.options(ir) for each in WORKAROUNDS if each.options]


def before_selection(module: Module) -> bool:
    """Edit IR that no pass will simplify again. Says if anything changed."""
    edits = [each.before_selection for each in WORKAROUNDS if each.before_selection]
    changes = [edit(function) for function in module.definitions for edit in edits]
    return any(changes)


def after_printing(ptx: str) -> str:
    for each in WORKAROUNDS:
        if each.after_printing:
            ptx = each.after_printing(ptx)
    return ptx
