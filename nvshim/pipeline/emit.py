"""LLVM IR to PTX."""

import re

from nvshim.analysis.inline_ptx import has_opcode
from nvshim.backend import reducible, target, workarounds
from nvshim.backend.peepholes import l2_hints, predicated_add
from nvshim.config.unit import CodeOptions
from nvshim.ir import llvm
from nvshim.ir.model import Module
from nvshim.transforms import (
    barriers,
    contraction,
    invariants,
    motion,
    opaque,
    overtaking,
    reconvergence,
    widening,
)

_HAND_WRITTEN_MMA = "mma.sync.aligned.m"  # as inline PTX spells it; wmma has intrinsics
_MIDDLE = "load-store-vectorizer"
_HEADER = re.compile(r"^\.version \S+\n\.target \w+", re.MULTILINE)
# LLVM has no static kernels, and nvlink drops a visible one that the host refers to as static.
_STATIC_KERNEL = re.compile(r"^\.visible (?=\.entry __nv_static_)", re.MULTILINE)


def emit_ptx(
    ir: str,
    options: CodeOptions,
    ptx_version: tuple[int, int],
    llvm_options: tuple[str, ...] = (),
    level: int = 3,
    rewrite: bool = True,
) -> str:
    """Without `rewrite`, nvshim makes no change for speed: it only works around LLVM's faults."""
    llvm.set_options(
        # Above level 0, plain arithmetic is printed without `.rn`, so that ptxas may fuse it too.
        f"-nvptx-fma-level={2 if options.fmad and not options.debug else 0}",
        "-nvptx-rsqrt-approx-opt=false",  # nvcc fuses only where both halves are approximate
        "-disable-machine-sink",
        "-min-jump-table-entries=1000000",  # ptxas makes better tables from a tree of tests
        "-spec-exec-max-speculation-cost=0",
        # ptxas mostly reduces strength better itself, but not around hand-written tensor code.
        f"-disable-lsr={int(not _has_hand_written_mma(ir))}",
        *workarounds.llvm_options(ir),
        *llvm_options,
    )
    machine = target.machine(options, ptx_version, 0 if options.debug else max(level, 1))
    module = _as_for_ptx(ir, options)
    disguised = not options.debug and workarounds.disguise(module)
    handle = llvm.parse(str(module))
    tuned = rewrite and level == 3 and not options.debug
    if not options.debug:  # whose back end has no middle, and simplifies nothing
        target.run_back_end(handle, machine, stop_after=_MIDDLE)
        target.run_passes(handle, options, "instruction_namer")
    module = Module.parse(str(handle))
    revealed = disguised and workarounds.reveal(module)
    if any([revealed, tuned and _rearrange(module), workarounds.before_selection(module)]):
        handle = llvm.parse(str(module))
    ptx = target.run_back_end(handle, machine, start_after="" if options.debug else _MIDDLE)
    if tuned:
        for peephole in (predicated_add.predicated_add, l2_hints.l2_hints):
            ptx = peephole(ptx, options, lambda _: True, lambda *_: None)
    llvm.set_options(*workarounds.llvm_options())  # for a later run of the optimiser
    ptx = workarounds.after_printing(ptx)
    # LLVM may have been given an older architecture or PTX version than the toolkit's.
    header = f".version {ptx_version[0]}.{ptx_version[1]}\n.target {options.arch}"
    return _HEADER.sub(header, _STATIC_KERNEL.sub("", ptx), count=1)


def _has_hand_written_mma(ir: str) -> bool:
    functions = Module.parse(ir).definitions if _HAND_WRITTEN_MMA in ir else []
    return any(has_opcode(each, _HAND_WRITTEN_MMA) for each in functions)


def _as_for_ptx(ir: str, options: CodeOptions) -> Module:
    """What only the optimiser needed goes, and what ptxas needs to give nvcc's results comes."""
    module = Module.parse(ir)
    opaque.fold(module)
    for function in module.definitions:
        opaque.shift_in_one_step(function)
        contraction.fuse_like_nvcc(function, options)
        if options.ftz:
            contraction.keep_flushing_signs(function)
    if options.debug:  # ptxas then assumes nothing of a warp's lanes
        return module
    reconvergence.meet_after_recursion(module, options)
    return reducible.with_single_entries(module, options)


def _rearrange(module: Module) -> bool:
    """What needs addresses as bases plus constants, or would be undone by an earlier pass."""
    changes = [
        *map(motion.hoist_loads, module.definitions),
        *map(overtaking.overtake_stores, module.definitions),
        widening.widen(module),
        *map(barriers.pass_barriers, module.kernels),
        *map(invariants.hoist_counts, module.kernels),
    ]
    return any(changes)
