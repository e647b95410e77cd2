"""nvcc's plan becomes nvshim's plan. This is a pure function: it touches no file."""

from dataclasses import replace
from functools import partial

from nvshim.driver import tasks
from nvshim.driver.context import Context
from nvshim.driver.rewrite.lto import with_ptx_for_lto
from nvshim.driver.rewrite.objects import with_own_fatbins
from nvshim.driver.rewrite.units import with_units
from nvshim.plan.dependencies import Rule
from nvshim.plan.step import Kind, Plan, Step


def rewrite(plan: Plan, context: Context) -> Plan:
    steps = with_ptx_for_lto(plan.steps)
    steps, units = with_units(steps, context)
    steps = with_own_fatbins(steps, units, context)
    needed = (step for step in steps if not _is_needless(step, context))
    steps = [_implemented(step, context, compiles=bool(units)) for step in needed]
    # Only the finished compile knows what it has read.
    if context.settings.instruments or context.settings.override_ir or context.settings.tuning:
        steps.sort(key=lambda step: (step.kind is Kind.RUN, step.kind is Kind.DEPENDENCIES))
        steps = [replace(s, kind=Kind.OTHER) if s.kind is Kind.DEPENDENCIES else s for s in steps]
    if context.settings.cache:
        from nvshim.driver.rewrite.reuse import reusing

        steps = [reusing(step, context) for step in steps]
    return replace(plan, steps=tuple(steps), folders=tuple(u.scratch for u in units.values()))


def _is_needless(step: Step, context: Context) -> bool:
    """The scratch folder is removed as a whole."""
    return step.kind is Kind.REMOVE and step.outputs[0].startswith(f"{context.scratch}/")


def _implemented(step: Step, context: Context, compiles: bool) -> Step:
    """Give a task to the steps that are internal to nvcc."""
    if step.kind is Kind.REMOVE:
        return replace(step, task=partial(tasks.remove, step.outputs[0]))
    if step.kind is Kind.DEPENDENCIES:
        rule, to = Rule.for_source(step.source, context.arguments), next(iter(step.outputs), "-")
        task = partial(tasks.write_dependencies, rule, step.inputs, to, context, compiles)
        return replace(step, task=task)
    return step
