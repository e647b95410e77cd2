"""A compile with device code: take nvcc's plan, rewrite it, run it."""

import os
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from nvshim.config.setting_table import LOG_VARIABLE, Assignment
from nvshim.config.settings import Settings, resolve
from nvshim.driver import launchers
from nvshim.driver.context import Context, cuda_major_of, toolchain_of
from nvshim.driver.execute import execute, write_text
from nvshim.driver.rewrite import rewrite
from nvshim.plan.arguments import Arguments
from nvshim.plan.ask import await_plan, stdin_file
from nvshim.plan.jobs import Jobs
from nvshim.plan.parse import PREFIX
from nvshim.plan.step import Kind, Plan
from nvshim.support import process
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
    context = _context(plan, nvcc, arguments, resolve(given), jobs.scratch, launcher)
    if arguments.has("dryrun"):
        from nvshim.driver.replay import printed_plan

        write_text(printed_plan(plan, context, given))
        return 0
    if launcher and arguments.has("preprocess"):
        plan = launchers.with_stamp(plan, context)
    elif context.settings.caveat and LOG_VARIABLE not in os.environ:  # `nvshim run` says it once
        report("warning", context.settings.caveat)
    status = execute(rewrite(plan, context), context, jobs)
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
    settings: Settings,
    scratch: Path,
    launcher: Path | None,
) -> Context:
    sources = {step.source for step in plan.steps if step.kind in (Kind.CICC, Kind.PTXAS)}
    readable = (name for name in sources if Path(name).is_file())
    dependencies: list[Path] = []
    if settings.instruments:
        from nvshim.instrument.inputs import input_files

        dependencies += input_files(settings)
    if launcher:
        launchers.check_launcher(launcher)
        dependencies.append(launchers.NO_DIRECT_MODE)
    return Context(
        arguments,
        settings,
        toolchain_of(plan, nvcc, settings.clang),
        Path.cwd(),
        scratch,
        cuda_major_of(plan) or int(version_of(nvcc).partition(".")[0] or 0),
        {name: sha256(Path(name).read_bytes()).hexdigest() for name in readable},
        tuple(dependencies),
    )
