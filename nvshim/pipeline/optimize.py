"""Chooses among the pipelines of lists.py, for a unit's options and settings."""

from dataclasses import replace

from nvshim.config.unit import CodeOptions
from nvshim.ir.model import Module
from nvshim.pipeline import lists, llvm_runs, manager
from nvshim.pipeline.journal import Journal
from nvshim.pipeline.manager import Pipeline
from nvshim.transforms.required.float_bits import allow_vectors
from nvshim.transforms.required.lookup_tables import forbid_lookup_tables, hold_shared_addresses

_LEVEL_FOR_FAST_COMPILE = {"0": 3, "min": 2, "mid": 1, "max": 0}


def level(options: CodeOptions, asked: int) -> int:
    return 0 if options.debug else min(asked, _LEVEL_FOR_FAST_COMPILE[options.fast_compile])


def canonicalize(ir: str, options: CodeOptions) -> Module:
    """A front end's raw IR, with builtin wrappers inlined and locals in registers."""
    return manager.run(lists.CANONICAL, ir, options).code.module()


def inline(ir: str, options: CodeOptions) -> str:
    """The calls that are `alwaysinline`. Afterwards every value has a name."""
    return str(manager.run(Pipeline((llvm_runs.tidy, llvm_runs.name_values)), ir, options).code)


def clean_up(ir: str, options: CodeOptions) -> str:
    """Inline `alwaysinline` hooks into optimised IR, leaving its arithmetic as it is."""
    steps = lists.CLEAN_UP.without(*[llvm_runs.infer_spaces] * options.debug)
    return str(manager.run(steps, ir, options).code)


def optimize(
    ir: str,
    options: CodeOptions,
    journal: Journal,
    pipeline: Pipeline = lists.TUNED,
    asked: int | None = None,
) -> str:
    """`pipeline` is for level 3. The level that is `asked` for is by default the unit's."""
    if (chosen := level(options, journal.settings.opt if asked is None else asked)) < 3:
        is_lifted = pipeline is lists.LIFTED
        pipeline = lists.BY_LEVEL[chosen].without(*[allow_vectors] * is_lifted)
    rewind = journal.mark()
    code = manager.run(pipeline, ir, options, journal).code
    if hold_shared_addresses(code.module()):
        rewind()
        again = replace(pipeline, steps=(forbid_lookup_tables, *pipeline.steps))
        code = manager.run(again, ir, options, journal).code
    return str(code)


def pool(text: str, options: CodeOptions, journal: Journal) -> str:
    """It runs on each text that is tried, and the journal tells of the last."""
    name = lists.POOL.name
    journal.remarks[:] = [each for each in journal.remarks if each.transform != name]
    journal.snapshots[:] = [each for each in journal.snapshots if each[0] != f"{name}.ptx"]
    return manager.run(Pipeline((lists.POOL,)), "", options, journal, ptx=text).ptx


def emit_ptx(
    ir: str,
    options: CodeOptions,
    ptx_version: tuple[int, int],
    journal: Journal | None = None,
    level: int = 3,
    rewrite: bool = True,
) -> str:
    """Without `rewrite`, nvshim makes no change for speed: it only works around faults."""
    is_tuned = rewrite and level == 3 and not options.debug
    steps = [each for each in lists.CODEGEN.steps if is_tuned or each.required]
    pipeline = Pipeline(steps, level=level).without(*lists.NOT_IN_DEBUG * options.debug)
    return manager.run(pipeline, ir, options, journal, ptx_version).ptx
