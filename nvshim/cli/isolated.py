"""Runs a command's work in a child process, since LLVM aborts on what it cannot compile."""

import signal
import sys
from collections.abc import Callable
from pathlib import Path

from nvshim.plan.jobs import Jobs
from nvshim.support.errors import NvshimError, describe, report


def run_isolated(activity: str, work: Callable[[Path], None]) -> None:
    """Call `work` with a private folder. Exits if it fails."""

    def child() -> int:
        try:
            work(jobs.scratch)
        except (NvshimError, OSError) as error:
            report("error", describe(error))
            return 1
        except Exception:
            sys.excepthook(*sys.exc_info())
            return 1
        return 0

    with Jobs() as jobs:
        jobs.start(0, child)
        result = jobs.wait_for_one()
    sys.stdout.buffer.write(result.stdout)
    sys.stderr.buffer.write(result.stderr)
    sys.stderr.flush()
    if result.status < 0:
        raise NvshimError(f"{activity} ended with {signal.Signals(-result.status).name}")
    if result.status:
        sys.exit(result.status)
