"""Runs a job's steps on this machine."""

import os
import sys
from collections.abc import Sequence
from tempfile import TemporaryFile

from nvshim.config.setting_table import LOG_VARIABLE
from nvshim.driver.context import Context
from nvshim.driver.execute import execute
from nvshim.plan.jobs import Jobs
from nvshim.plan.step import Plan, Step
from nvshim.support import process, reads


def run_aside(steps: Sequence[Step], context: Context, jobs: Jobs) -> process.Finished:
    """Keeps the messages, and stays out of the summary of `nvshim run`."""
    os.environ.pop(LOG_VARIABLE, None)
    with TemporaryFile(dir=context.scratch) as stdout, TemporaryFile(dir=context.scratch) as stderr:
        saved = {number: os.dup(number) for number in (1, 2)}
        os.dup2(stdout.fileno(), 1)
        os.dup2(stderr.fileno(), 2)
        try:
            status = execute(Plan((), tuple(steps)), context, jobs)
        finally:
            for number, copy in saved.items():
                os.dup2(copy, number)
                os.close(copy)
        stdout.seek(0)
        stderr.seek(0)
        return process.Finished(status, stdout.read(), stderr.read())


def show(stdout: bytes, stderr: bytes) -> None:
    for stream, data in ((sys.stdout, stdout), (sys.stderr, stderr)):
        stream.buffer.write(data)
        stream.flush()


def lasting_reads(context: Context) -> list[str]:
    """The edits of `override-ir` are left out: all of a source's dumps always travel."""
    folders = filter(None, (context.scratch, context.settings.override_ir))
    passing = tuple(f"{folder}/" for folder in folders)
    return [name for name in reads.recorded() if not f"{name}/".startswith(passing)]
