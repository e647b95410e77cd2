"""Fixes of wrong results, each of which can be undone to show that the fuzzer finds the fault."""

from dataclasses import dataclass

from fuzz.probes.patching import patch


@dataclass(frozen=True)
class Fix:
    functions: tuple[str, ...]  # which then do nothing
    shapes: tuple[str, ...]  # in which the fault shows
    flavour: str = "plain"
    answer: object = None  # what they then return, unless they rewrite text
    is_like_debug: bool = False  # without it, nvshim gives the result of `nvcc -G`

    def undo(self) -> None:
        for name in self.functions:
            patch(name, lambda _: self._nothing)

    def _nothing(self, subject: object, *arguments: object, **keywords: object) -> object:
        return subject if self.answer is None and isinstance(subject, str) else self.answer


def _workaround(function: str, *shapes: str) -> Fix:
    return Fix((f"backend.workarounds.{function}",), shapes)


OTHER_WORKAROUNDS = (
    "wrapped-index",  # its wrong result needs an array of 4 GiB
    "false-neighbours",  # likewise
    "late-load",  # no CUDA source is known to need it
    "widened-address",  # prevents an abort, not a wrong result
)
FIXES = {
    # Synchronisation
    "restrict": Fix(
        ("frontend.semantics.restrict.share_with_other_threads",),
        ("scan", "exchange", "block_hand_over"),
    ),
    "flags": Fix(("frontend.semantics.ordering.order_around_flags",), ("warp_hand_over",)),
    "read-after-wait": Fix(
        ("analysis.synchronisation._may_wait",),
        ("read_only_after_wait",),
        answer=(),
    ),
    "lock-step": Fix(
        ("frontend.semantics.warps.keep_in_step",),
        ("lock_step", "global_lock_step", "lanes_take_turns"),
    ),
    "joins": Fix(("frontend.semantics.joins.keep_joins",), ("global_turns", "turn_inside_loop")),
    # Undefined behaviour
    "division": Fix(
        ("frontend.semantics.division.guard_divisors",), ("division_then_test", "unused_remainder")
    ),
    "shift-count": Fix(
        ("frontend.semantics.shifts.clamp_counts",), ("shift_pair", "shift_then_test")
    ),
    "rotation": Fix(("frontend.semantics.shifts._rotate",), ("rotation",), is_like_debug=True),
    "rotation-in-loop": Fix(
        ("frontend.semantics.rotations.Rotations._wrap_in",), ("rotation_in_loop",), answer=True
    ),
    "overflow-folds": Fix(
        ("transforms.required.overflow_folds.fold_overflow.rewrite",),
        ("assumed_overflow",),
        is_like_debug=True,
    ),
    "unset-local": Fix(
        ("frontend.semantics.unset.fill_locals",), ("unset_local", "missing_result")
    ),
    "dynamic-shared": Fix(  # the order kept for a warp's sake would hide the fault
        ("frontend.semantics.dynamic_shared.unite", "frontend.semantics.warps.keep_in_step"),
        ("two_dynamic_names",),
    ),
    "assembly-state": Fix(
        ("frontend.lowered_c.inline_ptx._is_pure",), ("assembly_reads_register",), answer=True
    ),
    "nan-payload": Fix(
        ("transforms.required.float_bits.separate_float_bits.rewrite",),
        ("float_bits", "double_bits"),
    ),
    # LLVM's faults, by their names in backend/workarounds
    "guarded-shift": _workaround("shifts.hide_wide_guards", "guarded_shift"),
    "top-bit-shift": _workaround("shifts.let_top_bit_wrap", "top_bit_shift"),
    "narrow-index": _workaround("indices.hide_narrow", "narrow_index"),
    "truncated-index": Fix(  # in a kernel with several signed indices, either of these prevents it
        tuple(f"backend.workarounds.indices.hide_{each}" for each in ("truncation", "wrapping")),
        ("truncated_index",),
    ),
    "two-views": _workaround("views.hide_other_views", "two_views"),
    "null-pointer": _workaround("nulls.make_null_global", "null_choice", "null_argument"),
    "lost-move": _workaround("copies.move_in_one_space", "staged_copy"),
    "short-negation": _workaround("negation.negate_in_32_bits", "short_negation"),
    "ordered-comparison": _workaround("comparisons.negate_unordered", "range_test"),
    "narrow-store": _workaround("narrow_stores.cut_before_storing", "narrow_store"),
}
