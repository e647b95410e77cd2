"""Runs the compilers so that none outlives its time limit or the fuzzer."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 5

stopping = threading.Event()  # once set, every run ends with KeyboardInterrupt


def check_stop() -> None:
    if stopping.is_set():
        raise KeyboardInterrupt


def run(command: Sequence[str | Path], seconds: float) -> tuple[int, str]:
    """The exit status and all that it printed. Raises TimeoutError."""
    check_stop()
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryDirectory(prefix="fuzz") as folder:
        log = Path(folder, "log")
        with log.open("wb") as output:
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, "TMPDIR": folder},
                start_new_session=True,
            )
        while not stopping.is_set() and time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                return child.wait(_POLL_SECONDS), log.read_text(errors="replace")
        _end(child)
    check_stop()
    raise TimeoutError


def _end(child: "subprocess.Popen[bytes]") -> None:
    """SIGTERM comes first, so that nvshim can end the process groups of its own steps."""
    for each in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(child.pid, each)
        with suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_SECONDS)
