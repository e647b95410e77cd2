"""The other builds of a unit, from which a function may be taken."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

from nvshim.backend import entries
from nvshim.config.unit import CodeOptions
from nvshim.ir.debug import has_debug_info, strip_debug_info
from nvshim.ir.model import Module
from nvshim.pipeline import lists, optimize
from nvshim.pipeline.manager import Pipeline
from nvshim.pipeline.trials import Job
from nvshim.support.errors import Unsupported

LEAN, LIFTED, ROLLED, NVCC = "lean", "ptx", "rolled", "nvcc"
_LASTING_SPACES = (1, 4)  # global and constant memory
_BACK_END_LEVEL = 2  # the rewrites of level 3 spend registers


@dataclass(frozen=True)
class Origin:
    """Of a function that does not come from the unit's own pipeline."""

    candidate: str  # LEAN or ROLLED, pipelines for the same IR; LIFTED; or NVCC
    reason: str


@dataclass(frozen=True)
class Candidate:
    name: str
    build: Callable[[set[str]], str | None]  # PTX in which at least these kernels are whole
    lacks: Callable[[], Collection[str]]  # the functions whose passes or edits it would drop


def candidates(job: Job) -> list[Candidate]:
    """Those that go through IR, from the fastest code to the smallest."""
    found = []
    if job.frontend_ir is not None and not job.lifted:
        found += [
            Candidate(name, partial(_by_pipeline, job, name, pipeline), job.changed_late)
            for name, pipeline in ((LEAN, lists.LEAN), (ROLLED, lists.ROLLED))
        ]
    elif job.frontend_ir is not None:
        found.append(
            Candidate(LEAN, partial(_by_pipeline, job, LEAN, lists.LIFTED), job.changed_late)
        )
    if job.alternative:
        found.insert(1, Candidate(LIFTED, partial(_by_alternative, job), job.changed))
    return found


def _by_pipeline(job: Job, name: str, pipeline: Pipeline, kernels: set[str]) -> str:
    assert job.frontend_ir is not None
    options = replace(job.options, fast_compile="0")
    ir = with_only(kernels, job.frontend_ir, keeps_calls=pipeline is lists.ROLLED)
    text = _emit(job, name, optimize.optimize(ir, options, job.journal.aside(), pipeline, asked=3))
    # ptxas unrolls loops itself. Forbidding that makes code slower than nvcc's, the next candidate.
    needs_ir = job.settings.frontend != "auto" or not kernels.isdisjoint(job.changed())
    if pipeline is lists.ROLLED and needs_ir:
        return entries.without_unrolling(text)
    return text


def _by_alternative(job: Job, kernels: set[str]) -> str | None:
    assert job.alternative
    try:
        return _emit(job, LIFTED, with_only(kernels, job.alternative(kernels)))
    except Unsupported:
        return None


def _emit(job: Job, name: str, ir: str) -> str:
    journal, ir = job.journal.aside(), without_borrowed_lines(ir, job.options)
    text = optimize.emit_ptx(ir, job.options, job.ptx_version, journal, _BACK_END_LEVEL)
    job.journal.other_finals.append((name, journal.final))
    return text


def without_borrowed_lines(ir: str, options: CodeOptions) -> str:
    """Drops the source lines that were there only for the passes."""
    if options.debug or options.line_info or not has_debug_info(ir):
        return ir
    module = Module.parse(ir)
    strip_debug_info(module)
    return str(module)


def with_only(kernels: set[str], ir: str, keeps_calls: bool = False) -> str:
    """Without the other kernels. Variables are pinned, as LLVM no longer sees all their uses."""
    module = Module.parse(ir)
    # A loop in place of a recursive call has one more value to save in each frame.
    for function in module.definitions if keeps_calls else ():
        function.attributes.add('"disable-tail-calls"="true"')
    for kernel in module.kernels:
        if kernel.name not in kernels:
            kernel.body = "  ret void\n"
    variables = [each for each in module.globals.values() if each.address_space in _LASTING_SPACES]
    module.keep(each.generic_address for each in variables if not each.constant)
    return str(module)
