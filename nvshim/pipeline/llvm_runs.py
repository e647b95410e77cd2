"""The runs of LLVM's optimiser that lie between nvshim's transforms."""

from collections.abc import Callable

from nvshim.backend import target, workarounds
from nvshim.ir import llvm
from nvshim.ir.model import Function
from nvshim.ir.types import AddressSpace
from nvshim.pipeline.manager import LlvmRun, Run
from nvshim.transforms.coarsen import coarsen
from nvshim.transforms.expand_copies import expand_copies
from nvshim.transforms.if_convert import if_convert
from nvshim.transforms.infer_alignment import infer_alignment
from nvshim.transforms.popcount_idiom import popcount_idiom
from nvshim.transforms.prefetch import prefetch
from nvshim.transforms.reduce_divisions import reduce_divisions
from nvshim.transforms.relax_lockstep import relax_lockstep
from nvshim.transforms.relax_restrict import relax_restrict
from nvshim.transforms.required.fragments import expand_fragments
from nvshim.transforms.separate_arguments import separate_arguments
from nvshim.transforms.specialize_spaces import specialize_spaces
from nvshim.transforms.transform import Budgets, summary_of
from nvshim.transforms.unroll_arrays import unroll_arrays
from nvshim.transforms.unroll_grid_stride import unroll_grid_stride
from nvshim.transforms.unroll_partial import unroll_partial
from nvshim.transforms.unswitch import unswitch
from nvshim.transforms.utils import libdevice, unrolling
from nvshim.transforms.version_aliases import version_aliases
from nvshim.transforms.version_divisors import version_divisors

# `#pragma unroll` multiplies the budget. Like nvcc's, it is not endless: ptxas takes minutes
# over a matrix product whose main loop is unrolled.
_PRAGMA_FACTOR = 8
_LONG_FUNCTION = 1000  # instructions: simplifying it in full again takes long, and finds little
_INLINE = ("always_inliner", "global_dead_code_eliminate")
_LIGHT = ("sroa", "instruction_combine", "simplify_cfg")
_ALWAYS = (
    "-unroll-remainder",
    "-unroll-runtime-epilog",  # left-over iterations that came first would spoil alignment
    # Sinking and speculation move arithmetic away from its loads, which keeps those alive.
    "-instcombine-code-sinking=false",
    "-spec-exec-max-speculation-cost=0",
)


def llvm_run(name: str, is_needed: bool = False) -> Callable[[Callable[[Run], None]], LlvmRun]:
    return lambda work: LlvmRun(name, summary_of(work), True, work, is_needed)


def _allow_selects(allowed: bool) -> None:
    """Whether short branches may become selects.

    That lets the user's loops unroll. In libdevice and lifted code, ptxas does better with them.
    """
    llvm.set_options(
        f"-two-entry-phi-node-folding-threshold={4 * allowed}",
        f"-phi-node-folding-threshold={2 * allowed}",
        f"-bonus-inst-threshold={4 if allowed else 1}",  # joins the tests of `a || (b && c)`
        f"-speculate-one-expensive-inst={int(allowed)}",
    )


def _budget(
    run: Run, full: int, partial: int = 0, uncertain: int = 3, selects: bool = False
) -> None:
    """Every option is given each time, since LLVM cannot forget one. The user's come last.

    A loop that may end early is unrolled fully only if it makes at most `uncertain` iterations,
    as the tests between its copies keep their loads from overlapping.
    """
    _allow_selects(selects)
    llvm.set_options(
        *_ALWAYS,
        f"-unroll-threshold={full}",
        f"-pragma-unroll-threshold={_PRAGMA_FACTOR * max(full, Budgets.full_unroll)}",
        f"-unroll-partial-threshold={partial}",
        f"-unroll-max-count={unrolling.FIRST_COUNT if partial else 1}",
        f"-unroll-max-upperbound={uncertain}",
        # A loop with a variable stride needs a division for its trip count.
        f"-scev-cheap-expansion-budget={64 if partial else 4}",
        *run.journal.settings.llvm_options,
    )


def _back_end_pass(run: Run, name: str) -> None:
    """One of the code generator's IR passes, which llvmlite offers in no other way."""
    is_disguised = workarounds.disguise(run.code.module(), only_for=name)
    machine = target.machine(run.options)
    target.run_back_end(run.code.handle(), machine, start_before=name, stop_after=name)
    if is_disguised:
        workarounds.reveal(run.code.module())


@llvm_run("llvm-options", is_needed=True)
def set_options(run: Run) -> None:
    """Sets the options that keep LLVM from its faults on this module."""
    llvm.set_options(*workarounds.llvm_options(run.code.module(), optimized=False))


@llvm_run("llvm-tidy", is_needed=True)
def tidy(run: Run) -> None:
    """Inlines wrappers and hooks, and puts locals in registers."""
    _allow_selects(False)
    # Locals leave memory first, or they would have to again in each inlined copy.
    passes = ("sroa", "simplify_cfg", *_INLINE, "sroa", "simplify_cfg", "dead_code_elimination")
    target.run_passes(run.code.handle(), run.options, *(_INLINE if run.options.debug else passes))


@llvm_run("llvm-tidy-fragments", is_needed=True)
def tidy_fragments(run: Run) -> None:
    """Puts in registers what expand-fragments has freed."""
    if run.fired_in(expand_fragments):
        tidy.work(run)


@llvm_run("llvm-name-values", is_needed=True)
def name_values(run: Run) -> None:
    """Names every value, since numbered ones cannot move."""
    target.run_passes(run.code.handle(), run.options, "instruction_namer")


@llvm_run("llvm-optimize")
def optimize(run: Run) -> None:
    """Runs LLVM's -O1, -O2 or -O3, of which the last leaves partial unrolling to unroll-partial."""
    level, budgets = run.pipeline.level, run.pipeline.budgets
    _budget(run, budgets.full_unroll, 0 if level == 3 else budgets.partial_unroll, selects=True)
    is_quiet = not run.journal.settings.llvm_options
    target.run_standard(run.code.handle(), run.options, level, is_quiet)


@llvm_run("llvm-combine")
def combine(run: Run) -> None:
    """Folds what the lifter spelt out. cicc has already inlined and unrolled that code."""
    _budget(run, 0)
    target.run_passes(run.code.handle(), run.options, "instruction_combine", "simplify_cfg")


@llvm_run("llvm-infer-spaces")
def infer_spaces(run: Run) -> None:
    """Infers address spaces, after which shared and global accesses no longer alias."""
    _back_end_pass(run, "infer-address-spaces")


@llvm_run("llvm-merge-accesses")
def merge_accesses(run: Run) -> None:
    """Makes vectors of neighbouring accesses that are known to be aligned."""
    _back_end_pass(run, "load-store-vectorizer")


@llvm_run("llvm-unroll-fully")
def unroll_fully(run: Run) -> None:
    """Unrolls what unroll-arrays chose, inlines the math, and simplifies what has changed."""
    options, budgets, module = run.options, run.pipeline.budgets, run.code.module()
    with_arrays = run.fired_in(unroll_arrays)
    own = filter(libdevice.is_not_math, module.definitions)
    others = {each.name for each in own if each.name not in with_arrays and _may_gain(each)}
    others |= run.fired_in(relax_lockstep, relax_restrict, reduce_divisions, if_convert, unswitch)
    others |= run.fired_in(coarsen)
    long = {name for name in others if _is_long_without_math(module.functions[name])}
    handle = run.code.handle(afresh=True)
    _budget(run, budgets.array_unroll, uncertain=32, selects=True)
    for _ in range(2):  # the second time folds what the first moved to registers
        target.simplify(handle, options, with_arrays)
    target.run_passes(handle, options, *_INLINE)
    _budget(run, budgets.full_unroll)
    in_loops = run.fired_in(popcount_idiom, version_aliases, separate_arguments)
    target.simplify(handle, options, with_arrays | (others - long) | in_loops)
    target.run_on(handle, options, long, *_LIGHT)


def _is_long_without_math(function: Function) -> bool:
    return function.size > _LONG_FUNCTION and not function.calls(libdevice.PREFIX)


def _may_gain(function: Function) -> bool:
    """Whether inlined math or known address spaces can have left something to simplify."""
    has_shared = function.uses_space(AddressSpace.SHARED)
    return bool(
        has_shared or function.with_metadata("llvm.loop") or function.calls(libdevice.PREFIX)
    )


@llvm_run("llvm-unroll-partly")
def unroll_partly(run: Run) -> None:
    """Unrolls what unroll-partial chose, and simplifies what has changed."""
    changed = run.fired_in(expand_copies, prefetch, version_divisors, unroll_grid_stride)
    changed |= run.fired_in(unroll_partial)
    if not (changed or run.fired_in(infer_alignment, specialize_spaces)):
        return
    handle, options, budgets = run.code.handle(afresh=True), run.options, run.pipeline.budgets
    if run.fired_in(expand_copies):
        target.run_passes(handle, options, *_INLINE)
    _budget(run, budgets.full_unroll, budgets.partial_unroll)
    chosen = changed & run.ran_in(unroll_partial)  # in the others, no loop has been paused
    target.run_on(handle, options, chosen, "loop_rotate", "loop_unroll", "loop_unroll", *_LIGHT)
    target.run_on(handle, options, changed - chosen, *_LIGHT)
