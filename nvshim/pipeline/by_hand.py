"""Runs the steps that a user names on a file of IR, with the others that those need."""

from collections.abc import Callable, Iterator, Sequence

from nvshim.backend import target
from nvshim.config.unit import CodeOptions
from nvshim.ir import files, llvm
from nvshim.ir.model import Module
from nvshim.pipeline import code_generation as codegen
from nvshim.pipeline import lists, llvm_runs, manager, tuning
from nvshim.pipeline.journal import Journal
from nvshim.pipeline.manager import LlvmRun, Peephole, Pipeline
from nvshim.pipeline.trials import Job
from nvshim.support.errors import NvshimError
from nvshim.transforms.required.pauses import resume_unrolling
from nvshim.transforms.transform import Step
from nvshim.transforms.unroll_arrays import unroll_arrays
from nvshim.transforms.unroll_partial import unroll_partial

_UNROLLERS: dict[Step, Step] = {
    unroll_arrays: llvm_runs.unroll_fully,
    unroll_partial: llvm_runs.unroll_partly,
}


def read(data: bytes, name: str, options: CodeOptions) -> str:
    """As LLVM prints it for NVPTX."""
    model = Module.parse(files.read(data, name, str(target.machine(options).target_data)))
    model.properties.setdefault("target triple", target.TRIPLE)
    for function in model.definitions:  # clang -O0 sets it, and LLVM would not even name values
        function.attributes.discard("optnone")
    return str(model)


def run(
    steps: Sequence[Step],
    ir: str,
    options: CodeOptions,
    journal: Journal,
    job: Callable[[], Job],
    unrolls: bool = True,
) -> str:
    """IR, or PTX if a step works on that. `job` is asked only for trial runs of ptxas."""
    # Under -G the code generator has no middle to stop at.
    on_ir, on_ptx = _split([e for e in steps if not (options.debug and e is codegen.lower)])
    taken = [llvm_runs.set_options, llvm_runs.name_values, *_completed(on_ir, unrolls)]
    if not on_ptx:
        return str(llvm.parse(str(manager.run(Pipeline(taken), ir, options, journal).code)))
    skipped = [*lists.NOT_IN_DEBUG * options.debug, *on_ir]
    needed = (each for each in lists.CODEGEN.steps if each.required and not _is_on_ptx(each))
    taken += [each for each in needed if each is codegen.set_options or each not in skipped]
    peepholes = [each for each in on_ptx if isinstance(each, Peephole)]
    taken += [codegen.select_instructions, *peepholes, codegen.mend_ptx]
    trials = [each for each in on_ptx if each in tuning.BY_STEP]
    version = job().ptx_version if trials else target.NEWEST_PTX
    text = manager.run(Pipeline(taken), ir, options, journal, version).ptx
    return tuning.take(trials, text, job()) if trials else text


def _is_on_ptx(step: Step) -> bool:
    others = (codegen.select_instructions, codegen.mend_ptx, *lists.TUNING)
    return isinstance(step, Peephole) or step in others


def _split(steps: Sequence[Step]) -> tuple[Sequence[Step], Sequence[Step]]:
    at = next((at for at, each in enumerate(steps) if _is_on_ptx(each)), len(steps))
    if late := [each for each in steps[at:] if not _is_on_ptx(each)]:
        raise NvshimError(f"{late[0].name} works on IR, so name it before {steps[at].name}")
    return steps[:at], steps[at:]


def _completed(steps: Sequence[Step], unrolls: bool) -> Iterator[Step]:
    for at, step in enumerate(steps):
        if step is codegen.lower:
            yield codegen.set_options
        yield step
        unroller = _UNROLLERS.get(step)
        if unrolls and unroller and unroller not in steps[at:]:
            yield from (unroller, llvm_runs.name_values, resume_unrolling)
        elif isinstance(step, LlvmRun):
            yield llvm_runs.name_values
