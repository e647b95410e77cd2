"""A compile with device code: take nvcc's plan, rewrite it, run it."""

import os
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from nvshim.config import checkout
from nvshim.config.setting_table import LOG_VARIABLE, READS_VARIABLE, Assignment
from nvshim.config.settings import resolve
from nvshim.driver import launchers, ledger, tasks
from nvshim.driver.context import (
    Context,
    cuda_major_of,
    named_files,
    toolchain_of,
    with_options_for_hooks,
)
from nvshim.driver.execute import execute, write_text
from nvshim.driver.rewrite import rewrite
from nvshim.plan.arguments import Arguments
from nvshim.plan.ask import await_plan, stdin_file
from nvshim.plan.jobs import Jobs
from nvshim.plan.parse import PREFIX
from nvshim.plan.step import Kind, Plan, final_output
from nvshim.support import process, reads
from nvshim.support.errors import report
from nvshim.toolkit.toolchain import version_of


def build(
    nvcc: Path, arguments: Arguments, given: Sequence[Assignment], jobs: Jobs, stdin: bytes | None
) -> int:
    """Carry on from the dry run that `jobs` has started."""
    environment, launcher = dict(os.environ), launchers.find_launcher()
    plan, status = await_plan(nvcc, arguments, jobs)
    write_text(plan.messages)
    if arguments.has("verbose") and not arguments.has("dryrun"):
        write_text("".join(f"{PREFIX}{name}={value}\n" for name, value in plan.variables))
    if status or not plan.steps:
        return status
    if arguments.has("fdevice-time-trace"):  # nvcc leaves it out of the plan that it prints
        report(
            "warning", "-fdevice-time-trace writes no trace under nvshim; --time lists the steps"
        )
    if stdin is not None:
        stdin_file(plan, jobs.scratch).write_bytes(stdin)
    context = _context(plan, nvcc, arguments, given, jobs.scratch, launcher)
    _start_reading(plan, context)
    if arguments.has("dryrun"):
        from nvshim.driver.replay import printed_plan

        write_text(printed_plan(plan, context))
        return 0
    if launcher and arguments.has("generate-dependencies", "generate-nonsystem-dependencies"):
        from nvshim.driver.dist.listing import is_left_to_the_plan

        if is_left_to_the_plan(context):
            return 0
    if launcher and arguments.has("preprocess"):
        if launchers.is_unused_preprocessing(context):
            print(f"#pragma nvshim {os.urandom(16).hex()}")
            return 0
        plan = launchers.with_stamp(plan, context)
    elif context.settings.caveat and LOG_VARIABLE not in os.environ:  # `nvshim run` says it once
        report("warning", context.settings.caveat)
    status = execute(rewrite(plan, context), context, jobs)
    if not status and context.settings.override_ir:
        _warn_of_unused_edits(context.settings.override_ir, plan)
    if not status and READS_VARIABLE not in environment:
        ledger.record(_products(plan, context), reads.recorded(), environment)
    if status or not arguments.has("run"):
        return status
    jobs.close()
    program = plan.steps[-1].command
    if arguments.has("verbose"):
        write_text(f"{PREFIX}{program.text}\n")
    return process.become(program.for_shell(), environment | dict(plan.variables))


def _context(
    plan: Plan,
    nvcc: Path,
    arguments: Arguments,
    given: Sequence[Assignment],
    scratch: Path,
    launcher: Path | None,
) -> Context:
    sources = {step.source for step in plan.steps if step.kind in (Kind.CICC, Kind.PTXAS)}
    readable = (name for name in sources if Path(name).is_file())
    settings = with_options_for_hooks(resolve(given), plan, arguments)
    if launcher:
        launchers.check_launcher(launcher)
    return Context(
        arguments,
        settings,
        toolchain_of(plan, nvcc, settings.clang),
        Path.cwd(),
        scratch,
        cuda_major_of(plan) or int(version_of(nvcc).partition(".")[0] or 0),
        {name: sha256(Path(name).read_bytes()).hexdigest() for name in readable},
        given,
        launcher,
    )


def _start_reading(plan: Plan, context: Context) -> None:
    sources = [context.folder / name for name in context.arguments.inputs]
    checkout.find(context.folder, sources)
    reads.start(Path(os.environ.get(READS_VARIABLE) or context.scratch / "reads"))
    reads.record(*named_files(context.given))
    compiles = any(step.kind is Kind.CICC for step in plan.steps)
    for source in () if compiles and not context.arguments.has("dryrun") else sources:
        tasks.record_editable_files(source, context)


def _products(plan: Plan, context: Context) -> list[tuple[Path, Path]]:
    """Each file with device code that the user asked for, and its source."""
    if context.launcher and context.arguments.has("preprocess"):  # on a hit, no compile follows
        return launchers.products(context)
    sources = {step.source for step in plan.steps if step.kind in (Kind.CICC, Kind.PTXAS)}
    if any(step.kind is Kind.NVLINK and step.command.has("-dlto") for step in plan.steps):
        sources.add("")
    found = ((Path(final_output(source, plan.steps)), Path(source)) for source in sources)
    return [(output, source) for output, source in found if output.is_file()]


def _warn_of_unused_edits(root: Path, plan: Plan) -> None:
    from nvshim.device.override import warn_of_other_architectures

    steps = [step for step in plan.steps if step.kind is Kind.CICC]
    for source in dict.fromkeys(step.source for step in steps):
        compiled = {step.arch.replace("compute_", "sm_") for step in steps if step.source == source}
        warn_of_other_architectures(root, Path(source), compiled)
