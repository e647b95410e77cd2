"""The steps of pipeline/lists.py by name, so that settings are checked without loading LLVM."""

# ruff: noqa: SIM905

OPTIONAL = """
    specialize expose-fabs defer-math globalize-pointers separate-arguments coarsen relax-lockstep
    relax-restrict reduce-divisions if-convert version-aliases unswitch unroll-arrays popcount-idiom
    hoist-loads align-arrays infer-alignment specialize-spaces expand-copies prefetch
    version-divisors unroll-grid-stride unroll-partial split-spaces widen-stores speculate-loads
    vectorize hoist-invariants flatten-remainders order-indices predicated-add
    l2-hints pool-literals retry-lean limit-registers
""".split()
FRONT_END = """
    keep-math-calls fold-overflow wrap-overflow expand-fragments llvm-tidy llvm-tidy-fragments
""".split()
REQUIRED = """
    separate-float-bits round-staged-products inline-math resume-unrolling settle-scopes
    reload-after-waits fuse-reciprocals round-carried-products drop-fills allow-vectors fold-guards
    fold-shift-clamps fuse-like-nvcc keep-flushing-signs reconverge join-entries flush-guarded-tests
    mend-ptx forbid-lookup-tables llvm-options llvm-optimize llvm-infer-spaces llvm-name-values
    llvm-unroll-fully llvm-combine llvm-unroll-partly llvm-merge-accesses llvm-target-options
    round-early-products rank-products order-products keep-store-order llvm-lower final-passes
    fold-approximations rejoin-products order-lane-stores llvm-select
""".split()
REQUIRED += FRONT_END
CANDIDATE = "candidate"  # no step: the remark on the build that a kernel comes from
