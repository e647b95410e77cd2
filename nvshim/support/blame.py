"""Names the user's code that was running when a process ended without a word."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nvshim.support import process
from nvshim.support.errors import NvshimError

_note: int | None = None  # a file that a supervised process shares with its supervisor


@contextmanager
def running(what: str) -> Iterator[None]:
    if _note is not None:
        os.pwrite(_note, os.fsencode(what), 0)
    try:
        yield
    finally:
        if _note is not None:
            os.ftruncate(_note, 0)


def check(status: int) -> None:
    """After a child process has ended with this status."""
    if _note is not None and (what := os.fsdecode(os.pread(_note, 4096, 0))):
        os.ftruncate(_note, 0)
        ending = signal.Signals(-status).name if status < 0 else f"status {status}"
        raise NvshimError(f"{what} ended the compiler's process with {ending}")


def supervised(work: Callable[[], int]) -> int:
    """Runs the work in a child process, and ends as that does."""
    global _note
    _note = os.memfd_create("running")
    sys.stdout.flush()
    status = process.wait(process.fork(work, (0, 1, 2), os.getpgrp()))
    check(status)
    return status if status >= 0 else process.die_by(-status)
