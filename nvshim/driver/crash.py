"""What the user is told when nvshim itself, or LLVM inside it, fails."""

import os
import signal
from pathlib import Path

from nvshim.driver.context import Context
from nvshim.plan.graph import Result
from nvshim.plan.step import Kind, Step
from nvshim.support.errors import fatal_line

_INTERNAL_ERROR = 70  # EX_SOFTWARE, which no tool in a plan uses
_FAULTS = (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)


def print_traceback() -> int:
    """Write the current exception for `explain` to file away, and give the status to exit with."""
    import traceback

    traceback.print_exc()
    return _INTERNAL_ERROR


def is_crash(step: Step, status: int) -> bool:
    uses_llvm = step.kind in (Kind.DEVICE, Kind.NVLINK)  # other tasks may end as a tool did
    return bool(step.task) and (status == _INTERNAL_ERROR or (uses_llvm and -status in _FAULTS))


def explain(step: Step, result: Result, context: Context) -> str:
    """One message: the cause, the way on, and where the files that reproduce it are."""
    cause = fatal_line(os.fsdecode(result.stderr))
    if result.status < 0:
        cause = f"the device compiler stopped with {signal.Signals(-result.status).name}: {cause}"
    try:
        files = f"The files that reproduce it are in {_keep_files(result, context)}."
    except OSError as error:
        files = f"The files that reproduce it could not be kept: {error}."
    subject = " for ".join(filter(None, (step.source, step.arch))) or "the device link"
    return (
        f"internal error on {subject}: {cause}\n"
        "  To go on with nvcc's own device code, add --nvshim-frontend=nvcc or set "
        f"NVSHIM_FRONTEND=nvcc.\n  {files}"
    )


def explain_in_driver(error: Exception) -> str:
    """The message for a failure outside any step, where the command is all there is to keep."""
    import shlex
    import sys
    import traceback
    from tempfile import NamedTemporaryFile

    with NamedTemporaryFile(prefix="nvshim-crash-", suffix=".txt", delete=False) as file:
        text = f"folder: {Path.cwd()}\ncommand: {shlex.join(sys.argv)}\n\n{traceback.format_exc()}"
        file.write(os.fsencode(text))
    return (
        f"internal error: {type(error).__name__}: {error}\n"
        "  To go on with a compile, try NVSHIM_FRONTEND=nvcc, or else call NVIDIA's nvcc.\n"
        f"  The command that reproduces it is in {file.name}."
    )


def _keep_files(result: Result, context: Context) -> Path:
    import shlex
    import shutil

    folder = context.scratch.with_name(context.scratch.name.replace("nvshim-", "nvshim-crash-"))
    folder.mkdir(mode=0o700)
    shutil.copytree(context.scratch, folder, dirs_exist_ok=True)
    header = (
        f"folder: {context.folder}\ncommand: nvcc {shlex.join(context.arguments.words)}\n"
        f"settings: {context.settings}\ntools: {context.toolchain}\n\n"
    )
    (folder / "report.txt").write_bytes(os.fsencode(header) + result.stderr)
    return folder
