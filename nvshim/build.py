"""A compile with device code: ask nvcc for its plan, rewrite it, run it."""

import os
import signal
import sys
from hashlib import sha256
from pathlib import Path

from nvshim import process
from nvshim.arguments import Arguments
from nvshim.context import Context, cuda_major_of, toolchain_of
from nvshim.errors import report
from nvshim.execute import execute, write_text
from nvshim.plan.ask import ask_for_plan
from nvshim.plan.jobs import Interrupted, Jobs
from nvshim.plan.parse import PREFIX, operand
from nvshim.plan.slots import Slots
from nvshim.plan.step import Kind, Plan
from nvshim.rewrite import rewrite
from nvshim.settings import Settings
from nvshim.toolchain import version_of


def build(nvcc: Path, arguments: Arguments, settings: Settings) -> int:
    slots = Slots.for_make(os.environ.get("MAKEFLAGS", ""), len(os.sched_getaffinity(0)))
    stdin = sys.stdin.buffer.read() if "-" in arguments.inputs else None
    environment = dict(os.environ)
    try:
        with Jobs() as jobs:
            plan, status = ask_for_plan(nvcc, arguments, jobs)
            write_text(plan.messages)
            if arguments.has("verbose"):
                write_text("".join(f"{PREFIX}{name}={value}\n" for name, value in plan.variables))
            if status:
                return status
            if stdin is not None:
                _stdin_file(plan, jobs.scratch).write_bytes(stdin)
            context = _context(plan, nvcc, arguments, settings, jobs.scratch)
            os.environ.update(plan.variables, TMPDIR=str(jobs.scratch))
            status = execute(rewrite(plan, context), context, jobs, slots)
    except Interrupted as interrupt:
        report("error", f"stopped by {signal.Signals(interrupt.number).name}")
        return process.die_by(interrupt.number)
    if status or not arguments.has("run"):
        return status
    program = plan.steps[-1].command
    if arguments.has("verbose"):
        write_text(f"{PREFIX}{program.text}\n")
    return process.become(program.for_shell(), environment | dict(plan.variables))


def _stdin_file(plan: Plan, scratch: Path) -> Path:
    """nvcc copies its standard input to a temporary file, which the dry run does not keep."""
    names = (operand(step.command) for step in plan.steps)
    return Path(next((name for name in names if name.endswith("_stdin")), scratch / "stdin"))


def _context(
    plan: Plan, nvcc: Path, arguments: Arguments, settings: Settings, scratch: Path
) -> Context:
    sources = {step.source for step in plan.steps if step.kind in (Kind.CICC, Kind.PTXAS)}
    readable = (name for name in sources if Path(name).is_file())
    return Context(
        arguments,
        settings,
        toolchain_of(plan, nvcc, settings.clang),
        Path.cwd(),
        scratch,
        cuda_major_of(plan) or int(version_of(nvcc).partition(".")[0] or 0),
        {name: sha256(Path(name).read_bytes()).hexdigest() for name in readable},
        _pass_files(settings),
    )


def _pass_files(settings: Settings) -> tuple[Path, ...]:
    if not settings.instruments:
        return ()
    from nvshim.passes.inputs import input_files

    return tuple(input_files(settings))
