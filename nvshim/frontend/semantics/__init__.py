"""Gives a front end's IR the meaning that the program has on a GPU, where C's differs.

It is done once, here, so that none of LLVM's passes needs holding back.
docs/semantics.md has the rules.
"""

from nvshim.backend import target
from nvshim.config.unit import CodeOptions
from nvshim.formats import ptx
from nvshim.frontend.semantics import (
    constant_math,
    division,
    dynamic_shared,
    fused,
    joins,
    ordering,
    restrict,
    shifts,
    staging,
    unset,
    warps,
    zero_terms,
)
from nvshim.frontend.semantics.rotations import Rotations
from nvshim.ir import llvm
from nvshim.ir.model import Module
from nvshim.pipeline import optimize
from nvshim.transforms.required import contraction
from nvshim.transforms.required.fragments import split_vector_copies
from nvshim.transforms.required.reload import reload_after_waits


def of_source(module: Module, own: set[str], reference: ptx.Module, options: CodeOptions) -> str:
    """Canonical IR from clang's. `own` names the functions that are not nvshim's or libdevice's."""
    dynamic_shared.unite(module)
    if options.debug:  # nothing is optimised
        for function in module.definitions:
            restrict.take_annotations(function)
        restrict.drop_where_threads_meet(module)
        return str(optimize.canonicalize(str(module), options))
    for name in own & module.functions.keys():
        restrict.add_scopes(module.functions[name])
        split_vector_copies(module.functions[name])
        unset.carry_scalars(module.functions[name])
        unset.fill_locals(module.functions[name])
    # Arithmetic is read with locals in registers, before any pass that folds it.
    module = _with_registers(module, options)
    constant_math.fold(module, own, options)
    joins.keep_joins(module)
    restrict.drop_where_threads_meet(module)  # before any of them is inlined
    rotations = Rotations(module, reference)
    for function in module.definitions:
        if function.name in own:
            division.guard_divisors(function)
            shifts.clamp_counts(function, options, rotations.wrap_in)
    module = optimize.canonicalize(str(module), options)
    if options.fmad:
        fused.hide_neutral_operands(module)
        staging.mark_unstaged(module, reference)
        for function in module.definitions:
            zero_terms.keep_zero_terms(function)
    return _with_other_threads(module, reference, options)


def of_lifted(ir: str, reference: ptx.Module, options: CodeOptions) -> str:
    """Canonical IR from the lifter's, whose arithmetic is PTX's already."""
    module = Module.parse(ir)
    dynamic_shared.unite(module)
    if options.debug:
        return str(optimize.canonicalize(str(module), options))
    module = _with_registers(module, options)
    joins.keep_joins(module)
    module = optimize.canonicalize(str(module), options)
    for function in () if options.fmad else module.definitions:
        contraction.drop_flags(function)  # ptxas is told not to fuse even PTX that allows it
    return _with_other_threads(module, reference, options)


def _with_registers(module: Module, options: CodeOptions) -> Module:
    handle = llvm.parse(str(module))
    target.run_passes(handle, options, "sroa")
    return Module.parse(str(handle))


def _with_other_threads(module: Module, reference: ptx.Module, options: CodeOptions) -> str:
    for function in module.definitions:
        ordering.order_around_flags(function)
    unset.fill_shared(module)
    warps.keep_in_step(module, reference, options)
    reload_after_waits(module, options)
    restrict.drop_where_threads_meet(module)
    restrict.share_with_other_threads(module)
    return str(module)
