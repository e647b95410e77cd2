"""The runs of LLVM's code generator, which stops in its middle for nvshim's last transforms."""

import re

import llvmlite.binding as binding

from nvshim.analysis.inline_ptx import has_opcode
from nvshim.backend import entries, reducible, target, workarounds
from nvshim.ir import llvm
from nvshim.ir.model import Function
from nvshim.pipeline.code import Code
from nvshim.pipeline.llvm_runs import llvm_run
from nvshim.pipeline.manager import Run
from nvshim.transforms.transform import Remark

_HAND_WRITTEN_MMA = "mma.sync.aligned.m"  # as inline PTX spells it; wmma has intrinsics
_MIDDLE = "load-store-vectorizer"
# The first and last of the passes that reduce strength. Each compares every pair of addresses.
_REDUCTION = ("slsr", "nary-reassociate")
_MOST_ADDRESSES = 768
_HEADER = re.compile(r"^\.version \S+\n\.target \w+", re.MULTILINE)
# LLVM has no static kernels, and nvlink drops a visible one that the host refers to as static.
_STATIC_KERNEL = re.compile(r"^\.visible (?=\.entry __nv_static_)", re.MULTILINE)


def _machine(run: Run) -> binding.TargetMachine:
    level = 0 if run.options.debug else max(run.pipeline.level, 1)
    return target.machine(run.options, run.ptx_version, level)


@llvm_run("llvm-target-options", is_needed=True)
def set_options(run: Run) -> None:
    """Sets the code generator's options for this module."""
    options, against_faults = run.options, workarounds.llvm_options(run.code.module())
    has_mma = any(has_opcode(each, _HAND_WRITTEN_MMA) for each in run.code.module().definitions)
    llvm.set_options(
        # Above level 0, plain arithmetic is printed without `.rn`, so that ptxas may fuse it too.
        f"-nvptx-fma-level={2 if options.fmad and not options.debug else 0}",
        "-nvptx-rsqrt-approx-opt=false",  # nvcc fuses only where both halves are approximate
        "-disable-machine-sink",
        "-cgpp-huge-func=400",  # blocks, over which CodeGenPrepare stops restarting at a change
        "-min-jump-table-entries=1000000",  # ptxas makes better tables from a tree of tests
        "-spec-exec-max-speculation-cost=0",
        # ptxas mostly reduces strength better itself, but not around hand-written tensor code.
        f"-disable-lsr={int(not has_mma)}",
        *against_faults,
        *run.journal.settings.llvm_options,
    )


@llvm_run("join-entries", is_needed=True)
def join_entries(run: Run) -> None:
    """Gives each cycle one entry, without which ptxas may not bring a warp together again."""
    code = run.code
    if names := [each.name for each in code.module().definitions if reducible.is_irreducible(each)]:
        # With every value in memory, edges can be moved freely.
        target.run_on(code.handle(), run.options, names, "register_to_memory", "instruction_namer")
        for name in names:
            reducible.join_entries(code.module().functions[name])
        target.run_on(code.handle(), run.options, names, "sroa")


@llvm_run("llvm-lower", is_needed=True)
def lower(run: Run) -> None:
    """Runs the code generator's first half, which makes each address a base plus a constant."""
    is_disguised = workarounds.disguise(run.code.module())
    start = _reduce_strength_within_budget(run)
    handle = run.code.handle(afresh=True)
    target.run_back_end(handle, _machine(run), start_after=start, stop_after=_MIDDLE)
    target.run_passes(handle, run.options, "instruction_namer")
    if is_disguised:
        workarounds.reveal(run.code.module())


def _reduce_strength_within_budget(run: Run) -> str:
    """If a function has too many addresses, runs up to the pass that it returns, sparing it."""
    long = [
        each
        for each in run.code.module().definitions
        if each.is_longer_than(_MOST_ADDRESSES) and _addresses(each) > _MOST_ADDRESSES
    ]
    if not long:
        return ""
    reason = f"no strength reduction: the function computes over {_MOST_ADDRESSES} addresses"
    run.journal.remarks += [Remark(lower.name, each.name, reason, fired=False) for each in long]
    handle, machine, (first, last) = run.code.handle(afresh=True), _machine(run), _REDUCTION
    target.run_back_end(handle, machine, stop_before=first)
    for each in long:
        handle.get_function(each.name).add_function_attribute("optnone")
    target.run_back_end(handle, machine, start_before=first, stop_after=last)
    for each in long:
        run.code.module().functions[each.name].attributes.discard("optnone")
    return last


def _addresses(function: Function) -> int:
    return sum(each.operands[-1].is_local for each in function.find("getelementptr"))


@llvm_run("final-passes", is_needed=True)
def final_passes(run: Run) -> None:
    """Runs the user's passes that have `at="final"`."""
    if passes := run.journal.final_passes:
        run.code = Code(passes(str(run.code)))
        set_options.work(run)


@llvm_run("llvm-select", is_needed=True)
def select_instructions(run: Run) -> None:
    """Runs the code generator's second half, or under -G all of it, and prints PTX."""
    run.journal.final = run.code.module()
    workarounds.before_selection(run.journal.final)
    start = "" if run.options.debug else _MIDDLE
    run.ptx = target.run_back_end(run.code.handle(), _machine(run), start_after=start)
    run.ptx = entries.without_line_labels(run.ptx)
    llvm.set_options(*workarounds.llvm_options())  # for a later run of the optimiser


@llvm_run("mend-ptx", is_needed=True)
def mend_ptx(run: Run) -> None:
    """Works around ptxas's faults, and names the toolkit's own PTX version and architecture."""
    header = ".version {}.{}\n.target {}".format(*run.ptx_version, run.options.arch)
    ptx = _STATIC_KERNEL.sub("", workarounds.after_printing(run.ptx))
    run.ptx = _HEADER.sub(header, ptx, count=1)
