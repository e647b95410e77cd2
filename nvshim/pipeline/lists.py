"""Every pipeline, from top to bottom. A default compile takes CANONICAL, TUNED, CODEGEN, TUNING."""

from nvshim.backend.peepholes.l2_hints import l2_hints
from nvshim.backend.peepholes.pool_literals import pool_literals
from nvshim.backend.peepholes.predicated_add import predicated_add
from nvshim.pipeline import code_generation as codegen
from nvshim.pipeline import llvm_runs as llvm
from nvshim.pipeline.manager import Peephole, Pipeline
from nvshim.transforms.align_arrays import align_arrays
from nvshim.transforms.coarsen import coarsen
from nvshim.transforms.defer_math import defer_math
from nvshim.transforms.expand_copies import expand_copies
from nvshim.transforms.expose_fabs import expose_fabs
from nvshim.transforms.flatten_remainders import flatten_remainders
from nvshim.transforms.globalize_pointers import globalize_pointers
from nvshim.transforms.hoist_invariants import hoist_invariants
from nvshim.transforms.hoist_loads import hoist_loads, hoist_loads_over_math
from nvshim.transforms.if_convert import if_convert
from nvshim.transforms.infer_alignment import infer_alignment
from nvshim.transforms.order_indices import order_indices
from nvshim.transforms.popcount_idiom import popcount_idiom
from nvshim.transforms.prefetch import prefetch
from nvshim.transforms.reduce_divisions import reduce_divisions
from nvshim.transforms.relax_lockstep import relax_lockstep
from nvshim.transforms.relax_restrict import relax_restrict
from nvshim.transforms.required import contraction, float_bits, guards, math
from nvshim.transforms.required.fragments import expand_fragments
from nvshim.transforms.required.guarded_tests import flush_guarded_tests
from nvshim.transforms.required.lane_stores import order_lane_stores
from nvshim.transforms.required.order_products import order_products, rank_products
from nvshim.transforms.required.overflow import wrap_overflow
from nvshim.transforms.required.overflow_folds import fold_overflow
from nvshim.transforms.required.pauses import resume_unrolling
from nvshim.transforms.required.reconvergence import reconverge
from nvshim.transforms.required.reload import reload_after_waits
from nvshim.transforms.required.scopes import settle_scopes
from nvshim.transforms.required.store_order import keep_store_order
from nvshim.transforms.separate_arguments import separate_arguments
from nvshim.transforms.specialize import specialize
from nvshim.transforms.specialize_spaces import specialize_spaces
from nvshim.transforms.speculate_loads import speculate_loads
from nvshim.transforms.split_spaces import split_spaces
from nvshim.transforms.transform import Budgets, Step, summary_of
from nvshim.transforms.unroll_arrays import unroll_arrays
from nvshim.transforms.unroll_grid_stride import unroll_grid_stride
from nvshim.transforms.unroll_partial import unroll_partial
from nvshim.transforms.unswitch import unswitch
from nvshim.transforms.vectorize import vectorize
from nvshim.transforms.version_aliases import version_aliases
from nvshim.transforms.version_divisors import version_divisors
from nvshim.transforms.widen_stores import widen_stores

# From a front end's raw IR to 00-frontend.ll.
CANONICAL = Pipeline(
    (
        math.keep_math_calls,
        llvm.tidy,
        fold_overflow,
        wrap_overflow,
        expand_fragments,
        llvm.tidy_fragments,
    )
)

_START = (llvm.set_options, float_bits.separate_float_bits, contraction.round_staged_products)
_RELAX = (settle_scopes, reload_after_waits, relax_lockstep, relax_restrict)  # need inlined code
_VECTORS = (llvm.infer_spaces, llvm.merge_accesses, resume_unrolling)
_END = (guards.drop_fills, float_bits.allow_vectors, *_VECTORS)

# From there to 50-optimized.ll.
TUNED = Pipeline(
    (
        specialize,
        *_START,
        contraction.round_early_products,
        rank_products,
        expose_fabs,
        math.inline_math,
        defer_math,
        llvm.optimize,
        globalize_pointers,
        llvm.infer_spaces,
        llvm.name_values,
        separate_arguments,
        coarsen,
        resume_unrolling,
        math.inline_math,
        *_RELAX,
        reduce_divisions,
        if_convert,
        version_aliases,
        unswitch,
        unroll_arrays,
        popcount_idiom,
        math.fold_approximations,
        math.fuse_reciprocals,
        contraction.round_carried_products,
        hoist_loads_over_math,
        align_arrays,
        llvm.unroll_fully,
        llvm.name_values,
        resume_unrolling,
        math.fold_approximations,
        order_products,
        infer_alignment,
        specialize_spaces,
        expand_copies,
        prefetch,
        version_divisors,
        unroll_grid_stride,
        unroll_partial,
        llvm.unroll_partly,
        split_spaces,
        widen_stores,
        keep_store_order,
        *_END,
    )
)

# From there to PTX.
CODEGEN = Pipeline(
    (
        codegen.set_options,
        guards.fold_guards,
        guards.fold_shift_clamps,
        contraction.fuse_like_nvcc,
        float_bits.keep_flushing_signs,
        reconverge,
        codegen.join_entries,
        codegen.lower,
        hoist_loads,
        speculate_loads,
        vectorize,
        hoist_invariants,
        flatten_remainders,
        order_indices,
        contraction.rejoin_products,
        codegen.final_passes,
        flush_guarded_tests,
        order_lane_stores,
        codegen.select_instructions,
        Peephole("predicated-add", summary_of(predicated_add), False, predicated_add),
        Peephole("l2-hints", summary_of(l2_hints), False, l2_hints),
        codegen.mend_ptx,
    )
)

# These need trial runs of ptxas, and pipeline/tuning.py takes them.
TUNING = (
    POOL := Peephole("pool-literals", summary_of(pool_literals), False, pool_literals),
    RETRY := Step(
        "retry-lean", "Rebuilds a kernel that needs more registers or stack than nvcc's.", False
    ),
    LIMIT := Step("limit-registers", "Limits registers where that promises speed.", False),
)

EVERY_STEP = (*CANONICAL.steps, *TUNED.steps, *CODEGEN.steps, *TUNING)

# For kernels whose registers or stack exceed nvcc's.
_SPENDING = (version_aliases, unswitch, hoist_loads, prefetch, version_divisors)
LEAN = Pipeline(TUNED.without(*_SPENDING).steps, Budgets(full_unroll=300, second_unroll=0))
ROLLED = Pipeline(LEAN.steps, Budgets(full_unroll=100, loop_weight=0, second_unroll=0))
LIFTED = Pipeline((*_START, llvm.tidy, llvm.combine, *_VECTORS))
_STANDARD = (
    *_START,
    math.inline_math,
    llvm.optimize,
    llvm.name_values,
    math.fold_approximations,
    *_RELAX,
    *_END,
)
BY_LEVEL = {
    0: Pipeline((guards.drop_fills,), level=0),
    1: Pipeline(_STANDARD, Budgets(full_unroll=150, partial_unroll=0), level=1),
    2: Pipeline(_STANDARD, Budgets(full_unroll=150, partial_unroll=75), level=2),
}
# Under -G, ptxas assumes nothing of a warp's lanes, and the code generator has no middle.
NOT_IN_DEBUG = (reconverge, order_lane_stores, codegen.join_entries, codegen.lower)
CLEAN_UP = Pipeline((llvm.tidy, llvm.infer_spaces))


def before_link(pipeline: Pipeline) -> Pipeline:
    """Leaves copies of loops to the run at a device link, when more may have been inlined."""
    if infer_alignment not in pipeline.steps:
        return pipeline
    early = Pipeline((*pipeline.steps[: pipeline.steps.index(infer_alignment)], *_END))
    return early.without(version_aliases)
