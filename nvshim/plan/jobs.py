"""Child processes that cannot outlive the compile, and the private folder they work in."""

import os
import select
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from nvshim.plan.graph import Result
from nvshim.support import process
from nvshim.support.errors import NvshimError, report

# Leads the jobs' process group and cleans up once its input closes, which even SIGKILL does.
_JANITOR = 'trap "" TERM; read _; kill -TERM 0; command -p rm -rf -- "$1"; kill -KILL 0'
_GRACE_SECONDS = 0.5


class _Interrupted(BaseException):
    """Unwinds to the end of the `with`, through whatever cleans up on the way."""


@dataclass
class _Job:
    index: int
    readers: tuple[int, int]
    started: float = field(default_factory=time.monotonic)
    output: tuple[bytearray, bytearray] = field(default_factory=lambda: (bytearray(), bytearray()))
    open: set[int] = field(default_factory=set)

    def drain(self) -> None:
        for reader, buffer in zip(self.readers, self.output, strict=True):
            try:
                while chunk := os.read(reader, 1 << 16):
                    buffer += chunk
            except BlockingIOError:
                continue
            except OSError:
                pass  # a terminal's way to say that it is closed
            self.open.discard(reader)


class Jobs:
    """Runs commands and functions side by side, keeping their output. Use it in a `with`."""

    def __init__(self) -> None:
        self._jobs: dict[int, _Job] = {}
        self._signal: int | None = None
        self._null = os.open(os.devnull, os.O_RDWR)
        self._wakeup, alarm = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._caught = [n for n in process.STOP_SIGNALS if signal.getsignal(n) != signal.SIG_IGN]
        for number in self._caught:
            signal.signal(number, lambda number, _: setattr(self, "_signal", number))

        self.scratch = _private_folder()
        lifeline, self._lifeline = os.pipe()
        self._janitor = process.spawn(
            [process.SHELL, "-c", _JANITOR, "nvshim", self.scratch],
            (lifeline, self._null, self._null),
            group=0,
        )
        os.close(lifeline)

    def __enter__(self) -> "Jobs":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Clean up. If a signal came meanwhile, it now ends this process."""
        if self._janitor:
            self.stop()
            os.close(self._lifeline)
            process.wait(self._janitor)
            self._janitor = 0
        for number in self._caught:
            signal.signal(number, signal.SIG_DFL)
        if self._signal:
            report("error", f"stopped by {signal.Signals(self._signal).name}")
            process.die_by(self._signal)

    def __len__(self) -> int:
        return len(self._jobs)

    def start(
        self,
        index: int,
        work: process.Command | Callable[[], int],
        env: Mapping[str, str] | None = None,
    ) -> None:
        (out, out_writer), (err, err_writer) = os.pipe(), _channel_like(2)
        streams = (self._null, out_writer, err_writer)
        if callable(work):
            pid = process.fork(partial(self._in_child, work), streams, self._janitor)
        else:
            pid = process.spawn(work, streams, env, self._janitor)
        for reader, writer in ((out, out_writer), (err, err_writer)):
            os.close(writer)
            os.set_blocking(reader, False)
        self._jobs[pid] = _Job(index, (out, err), open={out, err})

    def _in_child(self, work: Callable[[], int]) -> int:
        os.close(self._lifeline)
        return work()

    def wait(self, or_readable: int | None = None) -> list[Result]:
        """The jobs that ended, once there is any news. Does not return after a signal."""
        results = self._poll(or_readable, timeout=None)
        if self._signal:
            raise _Interrupted
        return results

    def wait_for_one(self) -> Result:
        """The result of the only job."""
        while not (results := self.wait()):
            pass
        return results[0]

    def stop(self) -> None:
        """End the jobs that still run, and all that they started."""
        if self._jobs:
            os.killpg(self._janitor, signal.SIGTERM)
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._jobs:
            self._poll(None, timeout=0.1)
            for pid in self._jobs if time.monotonic() > deadline else ():
                os.kill(pid, signal.SIGKILL)

    def _poll(self, extra: int | None, timeout: float | None) -> list[Result]:
        poll = select.poll()
        for reader in (self._wakeup, extra, *(r for job in self._jobs.values() for r in job.open)):
            if reader is not None:
                poll.register(reader, select.POLLIN)
        poll.poll(timeout and timeout * 1000)
        with suppress(BlockingIOError):
            os.read(self._wakeup, 1 << 16)
        return [result for pid in list(self._jobs) if (result := self._collect(pid))]

    def _collect(self, pid: int) -> Result | None:
        job = self._jobs[pid]
        ended, status = os.waitpid(pid, os.WNOHANG)
        job.drain()
        if not ended:
            return None
        del self._jobs[pid]
        for reader in job.readers:
            os.close(reader)
        stdout, stderr = map(bytes, job.output)
        seconds = time.monotonic() - job.started
        return Result(job.index, os.waitstatus_to_exitcode(status), stdout, stderr, seconds)


def _private_folder() -> Path:
    parent = Path(os.environ.get("TMPDIR") or "/tmp").absolute()
    folder = parent / f"nvshim-{os.urandom(6).hex()}"
    try:
        folder.mkdir(mode=0o700)
    except OSError as error:
        message = f"cannot create a temporary folder in {parent}: {error.strerror}"
        raise NvshimError(message) from error
    return folder


def _channel_like(descriptor: int) -> tuple[int, int]:
    """A pipe, or a terminal if `descriptor` is one, so that tools keep their colours."""
    if not os.isatty(descriptor):
        return os.pipe()
    import tty

    reader, writer = os.openpty()
    tty.setraw(writer)
    return reader, writer
