"""Runs one route of a compile in its own process, so that another can follow even an abort."""

import os
import signal
import sys
from collections.abc import Callable

from nvshim.formats.ptx import PtxError
from nvshim.support import blame, process
from nvshim.support.errors import (
    InvalidIr,
    NvshimError,
    Unsupported,
    describe,
    fatal_line,
    one_line,
)

_REFUSED, _USERS_FAULT = 3, 4  # exit statuses


def isolated(attempt: Callable[[], object]) -> None:
    """Raises Unsupported, with one line, for every failure but those that the user must mend."""
    with (
        os.fdopen(os.memfd_create("stderr"), "w+b") as errors,
        os.fdopen(os.memfd_create("cause"), "w+b", buffering=0) as told,
    ):

        def work() -> int:
            try:
                attempt()
            except Exception as error:
                status, cause = _judge(error)
                told.write(os.fsencode(cause))
                return status
            return 0

        sys.stdout.flush()
        status = process.wait(process.fork(work, (0, 1, errors.fileno()), os.getpgrp()))
        blame.check(status)
        errors.seek(0)
        told.seek(0)
        messages, cause = errors.read(), os.fsdecode(told.read())
    if status in (0, _USERS_FAULT):
        sys.stderr.buffer.write(messages)
        sys.stderr.flush()
    if status == _USERS_FAULT:
        raise NvshimError(cause)
    if status:
        raise Unsupported(cause or _crash(status, os.fsdecode(messages)))


def _judge(error: Exception) -> tuple[int, str]:
    if isinstance(error, Unsupported):
        return _REFUSED, str(error)
    if isinstance(error, InvalidIr | PtxError):  # of nvshim's own making
        return _REFUSED, one_line(f"internal error: {error}")
    if isinstance(error, NvshimError | OSError):
        return _USERS_FAULT, describe(error)
    return _REFUSED, one_line(f"internal error: {type(error).__name__}: {error}")


def _crash(status: int, messages: str) -> str:
    ending = signal.Signals(-status).name if status < 0 else f"status {status}"
    return one_line(f"the device compiler stopped with {ending}: {fatal_line(messages)}")
