"""Runs a plan, shows its messages in order, and leaves nothing half-made behind."""

import os
import signal
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path

from nvshim.driver import crash
from nvshim.driver.context import Context
from nvshim.plan.graph import Result, run_graph
from nvshim.plan.jobs import Jobs
from nvshim.plan.parse import PREFIX
from nvshim.plan.slots import Slots
from nvshim.plan.step import Kind, Plan, Step, Task
from nvshim.support import blame
from nvshim.support.errors import NvshimError, describe, report

Stamp = tuple[int, int, int] | None


def execute(plan: Plan, context: Context, jobs: Jobs) -> int:
    """Run every step but the user's program, and return nvcc's exit status."""
    steps = [step for step in plan.steps if step.kind is not Kind.RUN]
    slots = Slots.for_make(os.environ.get("MAKEFLAGS", ""), len(os.sched_getaffinity(0)))
    os.environ.update(plan.variables, TMPDIR=str(context.scratch))
    for folder in plan.folders:
        folder.mkdir()
    before = {file: _stamp(file) for step in steps for file in step.outputs}
    session = _Session(steps, context, jobs, slots)
    try:
        failure = run_graph(steps, session, session.show, _threads(context))
    finally:
        jobs.stop()
        slots.release(running=0)
        for file in {file for step in steps[len(session.done) :] for file in step.outputs}:
            if _stamp(file) not in (None, before[file]):
                Path(file).unlink()
    if table := context.arguments.value("time"):
        from nvshim.plan.timing import append_times

        append_times(table, [(steps[result.index], result.seconds) for result in session.done])
    return 0 if failure is None else failure.status if failure.status > 0 else 128 - failure.status


def _threads(context: Context) -> int | None:
    given = context.arguments.value("threads") or ""
    return int(given) or None if given.isdigit() else None


def _stamp(file: str) -> Stamp:
    """What tells whether a step has touched a file. None unless it is an ordinary one."""
    try:
        found = os.lstat(file)
    except OSError:
        return None
    return (found.st_ino, found.st_size, found.st_mtime_ns) if stat.S_ISREG(found.st_mode) else None


class _Session:
    """The runner for the graph: a child process for each step, as slots allow."""

    def __init__(self, steps: Sequence[Step], context: Context, jobs: Jobs, slots: Slots) -> None:
        self.done: list[Result] = []  # the successful steps at the head of the plan
        self._steps = steps
        self._context = context
        self._jobs = jobs
        self._slots = slots
        self._wants_token = False
        self._started: list[Step] = []
        self._units = sum(step.kind is Kind.DEVICE for step in steps)
        self._should_preload = self._units > 0 and context.settings.frontend != "nvcc"
        self._reads_elf = any(step.task and step.kind is Kind.FATBINARY for step in steps)

    def try_start(self, index: int) -> bool:
        if not self._slots.acquire(len(self._jobs)):
            self._wants_token = len(self._jobs) < self._slots.limit
            return False
        step = self._steps[index]
        self._started.append(step)
        if step.kind is Kind.FATBINARY:
            self._load_elf_reader()
        work = step.task and partial(_work, step.task)
        if work and self._context.settings.passes and step.kind in (Kind.DEVICE, Kind.NVLINK):
            work = partial(_work, partial(blame.supervised, work))
        self._jobs.start(index, work or step.command.for_shell())
        return True

    def wait(self) -> list[Result]:
        self._slots.release(len(self._jobs))
        self._preload()
        wanted, self._wants_token = self._wants_token, False
        return self._jobs.wait(self._slots.pipe if wanted else None)

    def _load_elf_reader(self) -> None:
        """Once for the several steps that need it."""
        if self._reads_elf:
            self._reads_elf = False
            with suppress(ImportError):
                import_module("elftools.elf.elffile")

    def _preload(self) -> None:
        """Import the device compiler while cicc runs, if a core is idle or units can share it."""
        if is_idle := len(self._jobs) < self._slots.limit:  # otherwise a step may be waiting
            self._load_elf_reader()
        pays = self._units > 1 or is_idle
        kinds = {step.kind for step in self._started}
        if self._should_preload and pays and Kind.CICC in kinds and Kind.DEVICE not in kinds:
            self._should_preload = False
            with suppress(Exception):  # each unit meets the same fault, and reports it
                import_module("nvshim.device.backend")
                import_module("nvshim.frontend.lowered_c")
                if self._context.settings.transforms_ir:
                    import_module("nvshim.instrument.session")

    def show(self, result: Result) -> None:
        step, verbose = self._steps[result.index], self._context.arguments.has("verbose")
        if verbose:
            write_text(PREFIX + step.command.text + "\n")
        sys.stdout.buffer.write(result.stdout)
        sys.stdout.flush()
        if crash.is_crash(step, result.status):
            report("error", crash.explain(step, result, self._context))
            return
        write_text(os.fsdecode(result.stderr))
        if result.status < 0:
            tool = step.command.program or f"nvshim's {step.kind.value} step"
            report("error", f"{tool} was killed by {signal.Signals(-result.status).name}")
        elif result.status and verbose:
            write_text(f"# --error {result.status:#x} --\n")
        elif not result.status:
            self.done.append(result)


def write_text(text: str) -> None:
    """Write to standard error the very bytes that a tool wrote."""
    sys.stderr.buffer.write(os.fsencode(text))
    sys.stderr.flush()


def _work(task: Task) -> int:
    try:
        return task() or 0
    except (NvshimError, OSError) as error:
        report("error", describe(error))
        return 1
    except Exception:
        return crash.print_traceback()
