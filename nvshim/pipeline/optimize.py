"""The optimisation pipeline. docs/performance.md gives the reason for each stage."""

import re
from dataclasses import dataclass

from nvshim.backend import target, workarounds
from nvshim.config.settings import Settings
from nvshim.config.unit import CodeOptions
from nvshim.ir import llvm
from nvshim.ir.model import Function, Module
from nvshim.transforms import (
    alignment,
    contraction,
    copies,
    divisors,
    flattening,
    idioms,
    libdevice,
    loaded_pointers,
    lockstep,
    lookup_tables,
    motion,
    opaque,
    overflow,
    powers_of_two,
    prefetch,
    restrict,
    spaces,
    unrolling,
    unswitching,
)

_LEVEL_FOR_FAST_COMPILE = {"0": 3, "min": 2, "mid": 1, "max": 0}
# `#pragma unroll` multiplies the budget. Like nvcc's, it is not endless: ptxas takes minutes
# over a matrix product whose main loop is unrolled.
_PRAGMA_FACTOR = 8
_LONG_FUNCTION = 1000  # instructions
_ALWAYS = (
    "-unroll-remainder",
    "-unroll-runtime-epilog",  # left-over rounds that came first would spoil alignment
    # Sinking and speculation move arithmetic away from its loads, which keeps those alive.
    "-instcombine-code-sinking=false",
    "-spec-exec-max-speculation-cost=0",
)


@dataclass(frozen=True)
class Recipe:
    """What the tuned pipeline does. Budgets are in LLVM's units of about one instruction."""

    lifted: bool = False  # from PTX, which cicc has already inlined and unrolled
    for_link: bool = False  # leaves partial unrolling to a later run, when more may be inlined
    full_unroll: int = 800
    array_unroll: int = 4000  # for loops that index a local array
    loop_weight: int = 256  # heavier loops gain nothing from partial unrolling
    partial_unroll: int = 1000
    second_unroll: int = 400
    hoist: bool = True
    prefetch: bool = True
    versions: bool = True  # copies of code for special values of the parameters


TUNED = Recipe()
LIFTED = Recipe(lifted=True)
LEAN = Recipe(full_unroll=300, second_unroll=0, hoist=False, prefetch=False, versions=False)


def level(options: CodeOptions, settings: Settings) -> int:
    return 0 if options.debug else min(settings.opt, _LEVEL_FOR_FAST_COMPILE[options.fast_compile])


def canonicalize(ir: str, options: CodeOptions) -> str:
    """A front end's raw IR, with builtin wrappers inlined and locals in registers."""
    module = Module.parse(ir)
    libdevice.keep_as_calls(module)
    handle = llvm.parse(str(module))
    _tidy(handle, options)
    ir = str(handle)
    if " nsw " not in ir and ".sroa." not in ir:
        return ir
    module = Module.parse(ir)
    overflow.wrap_outside_indices(module)
    if not [each for each in module.definitions if copies.expand_fragments(each)]:
        return str(module)
    handle = llvm.parse(str(module))
    _tidy(handle, options)
    return str(handle)


def clean_up(ir: str, options: CodeOptions) -> str:
    """Inline `alwaysinline` hooks into optimised IR, leaving its arithmetic as it is."""
    handle = llvm.parse(ir)
    _tidy(handle, options)
    if not options.debug:
        handle = _infer_address_spaces(handle, options)
    return str(handle)


def optimize(ir: str, options: CodeOptions, settings: Settings, recipe: Recipe = TUNED) -> str:
    optimized = _optimize(ir, options, settings, recipe)
    if lookup_tables.hold_shared_addresses(optimized):
        return _optimize(lookup_tables.forbid(ir), options, settings, recipe)
    return optimized


def _optimize(ir: str, options: CodeOptions, settings: Settings, recipe: Recipe) -> str:
    chosen = level(options, settings)
    if chosen == 0:
        return _without_fills(ir)
    llvm.set_options(*workarounds.llvm_options(ir, optimized=False))
    run = _Run(options, settings.llvm_options, recipe)
    ir = _with_integers_apart(ir, options)
    if chosen < 3:
        handle = run.standard(ir, chosen)
    elif recipe.lifted:
        handle = run.light(ir)
    else:
        handle = run.tuned(ir)
    if not recipe.lifted:  # the vectoriser would take the attribute as a ban
        handle = llvm.parse(_without_fills(str(handle), "noimplicitfloat"))
    handle = _infer_address_spaces(handle, options)
    handle = target.run_back_end_pass(handle, options, "load-store-vectorizer")
    return unrolling.resume(str(handle))


def _without_fills(ir: str, *attributes: str) -> str:
    module = Module.parse(ir)
    opaque.drop_fills(module)
    for function in module.definitions:
        function.attributes.discard(*attributes)
    return str(module)


def _with_integers_apart(ir: str, options: CodeOptions) -> str:
    """InstCombine trades masks and tests on a float's bits for operations on the float.

    But PTX's `abs` and `neg` change a NaN, and its tests on floats may flush.
    """
    module = Module.parse(ir)
    for function in module.definitions:
        function.attributes.add("noimplicitfloat")
        if options.ftz and " fcmp " in (function.body or ""):
            _fence_zero_tests(function)
    return str(module)


def _fence_zero_tests(function: Function) -> None:
    """The attribute does not stop `bitcast(i) == 0.0` from becoming a test of `i`."""
    for each in list(function.instructions()):
        if each.opcode == "fcmp" and re.search(r"(oeq|une) float %\S+, -?0\.0+e\+00", each.text):
            fence = function.module.declare("llvm.arithmetic.fence.f32", "float", ["float"])
            fenced = function.fresh_name("flushed")
            each.insert_before(f"{fenced} = call float {fence.reference}({each.operands[0]})")
            each.body = each.body.replace(f"{each.operands[0]},", f"float {fenced},", 1)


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


def _tidy(handle: llvm.Handle, options: CodeOptions) -> None:
    _allow_selects(False)
    inline = ("always_inliner", "global_dead_code_eliminate")
    # Locals leave memory first, or they would have to again in each inlined copy.
    passes = ("sroa", "simplify_cfg", *inline, "sroa", "simplify_cfg", "dead_code_elimination")
    target.run_passes(handle, options, *(inline if options.debug else passes))


def _infer_address_spaces(handle: llvm.Handle, options: CodeOptions) -> llvm.Handle:
    return target.run_back_end_pass(handle, options, "infer-address-spaces")


@dataclass(frozen=True)
class _Run:
    options: CodeOptions
    llvm_options: tuple[str, ...]
    recipe: Recipe

    def _budget(
        self, full: int, partial: int = 0, uncertain: int = 3, selects: bool = False
    ) -> None:
        """Every option is given each time, since LLVM cannot forget one. The user's come last.

        A loop that may end early is unrolled fully only if it makes at most `uncertain` rounds,
        as the tests between its copies keep their loads from overlapping.
        """
        _allow_selects(selects)
        llvm.set_options(
            *_ALWAYS,
            f"-unroll-threshold={full}",
            f"-pragma-unroll-threshold={_PRAGMA_FACTOR * max(full, TUNED.full_unroll)}",
            f"-unroll-partial-threshold={partial}",
            f"-unroll-max-count={unrolling.FIRST_COUNT if partial else 1}",
            f"-unroll-max-upperbound={uncertain}",
            # A loop with a variable stride needs a division for its trip count.
            f"-scev-cheap-expansion-budget={64 if partial else 4}",
            *self.llvm_options,
        )

    def standard(self, ir: str, level: int) -> llvm.Handle:
        module = Module.parse(ir)
        libdevice.release(module)
        handle = llvm.parse(str(module))
        self._budget(150, 75 if level == 2 else 0, selects=True)
        target.run_standard(handle, self.options, level, quiet=not self.llvm_options)
        target.run_passes(handle, self.options, "instruction_namer")
        module = Module.parse(str(handle))
        _relax(module)
        return llvm.parse(str(module))

    def light(self, ir: str) -> llvm.Handle:
        handle = llvm.parse(ir)
        _tidy(handle, self.options)
        self._budget(0)
        target.run_passes(handle, self.options, "instruction_combine", "simplify_cfg")
        return handle

    def tuned(self, ir: str) -> llvm.Handle:
        handle = self._unroll_fully(self._inline_and_simplify(ir))
        return handle if self.recipe.for_link else self._unroll_partly(handle)

    def _inline_and_simplify(self, ir: str) -> llvm.Handle:
        """LLVM's -O3, with costly math held as calls and no partial unrolling."""
        module = Module.parse(ir)
        libdevice.expose_absolute_values(module, self.options)
        unrolling.pause_costly_loops(module, libdevice.hold_costly(module))
        handle = llvm.parse(str(module))
        self._budget(self.recipe.full_unroll, selects=True)
        target.run_standard(handle, self.options, 3, quiet=not self.llvm_options)
        # With address spaces known, accesses to shared and to global memory no longer alias.
        return _infer_address_spaces(handle, self.options)

    def _unroll_fully(self, handle: llvm.Handle) -> llvm.Handle:
        """Inline the math, and spend a large budget on loops that keep an array in memory."""
        target.run_passes(handle, self.options, "instruction_namer")
        module = Module.parse(unrolling.resume(str(handle)))
        math = libdevice.release(module)
        functions = [each for each in module.definitions if each.reference not in math]
        changed = _relax(module)
        changed += [each for each in functions if powers_of_two.expose_powers(each)]
        changed += [each for each in functions if flattening.flatten_branches(each)]
        changed += [
            each
            for each in module.kernels
            if self.recipe.versions and unswitching.unswitch_loops(each)
        ]
        with_arrays = [each for each in functions if unrolling.select_array_loops(each)]
        others = [each for each in functions if each not in with_arrays and _may_gain(each)]
        others += changed
        long = {each.name for each in others if _is_long_without_math(each)}
        again = [each.name for each in others if each.name not in long]
        again += [each.name for each in functions if idioms.count_set_bits(each)]
        for function in functions:
            libdevice.fuse_reciprocals(function)
            contraction.round_carried_products(function, self.options)
            if self.recipe.hoist and function.calls("__nv_"):
                motion.hoist_loads(function)
            alignment.align_arrays(function)
        handle = llvm.parse(str(module))
        self._budget(self.recipe.array_unroll, uncertain=32, selects=True)
        for _ in range(2):  # the second round folds what the first moved to registers
            target.simplify(handle, self.options, [each.name for each in with_arrays])
        target.run_passes(handle, self.options, "always_inliner", "global_dead_code_eliminate")
        self._budget(self.recipe.full_unroll)
        target.simplify(handle, self.options, [each.name for each in with_arrays] + again)
        target.run_on(handle, self.options, long, "sroa", "instruction_combine", "simplify_cfg")
        return handle

    def _unroll_partly(self, handle: llvm.Handle) -> llvm.Handle:
        """Expand copies, and unroll light loops so that their loads overlap."""
        target.run_passes(handle, self.options, "instruction_namer")
        module, recipe = Module.parse(unrolling.resume(str(handle))), self.recipe
        informed = [
            *(each for each in module.definitions if alignment.infer_alignment(each)),
            *(each for each in module.definitions if spaces.name_address_spaces(each)),
        ]
        with_copies = [each.name for each in module.definitions if copies.expand(each)]
        names = [
            each.name
            for each in module.kernels
            if recipe.prefetch and prefetch.prefetch_for_later_blocks(each, self.options)
        ]
        names += [
            each.name
            for each in module.kernels
            if recipe.versions and divisors.shift_when_possible(each)
        ]
        names += [
            each.name
            for each in module.definitions
            if unrolling.select_light_loops(each, recipe.loop_weight, recipe.second_unroll)
        ]
        marked = not self.options.relocatable and loaded_pointers.mark_as_global(module)
        if not (names or with_copies or informed or marked):
            return handle
        handle = llvm.parse(str(module))
        if marked:  # before InstCombine takes the marks out again
            handle = _infer_address_spaces(handle, self.options)
        if with_copies:
            target.run_passes(handle, self.options, "always_inliner", "global_dead_code_eliminate")
        self._budget(recipe.full_unroll, recipe.partial_unroll)
        passes = ("loop_rotate", "loop_unroll", "loop_unroll", "sroa", "instruction_combine")
        target.run_on(handle, self.options, names + with_copies, *passes, "simplify_cfg")
        return handle


def _relax(module: Module) -> list[Function]:
    """Take back what the front end had to assume before inlining. Returns what changed."""
    restrict.reload_after_waits(module)  # which only inlining may have shown
    marked = [each for each in module.definitions if lockstep.mark_again(each)]
    return marked + restrict.take_back_read_only(module)


def _is_long_without_math(function: Function) -> bool:
    """A second full simplification of such code takes long, and finds next to nothing."""
    return len(list(function.instructions())) > _LONG_FUNCTION and not function.calls("__nv_")


def _may_gain(function: Function) -> bool:
    """Whether inlined math or known address spaces can have left something to simplify."""
    body = function.body or ""
    return "addrspace(3)" in body or "!llvm.loop" in body or function.calls("__nv_")
