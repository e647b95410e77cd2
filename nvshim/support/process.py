"""The one module that starts processes.

It is on the path of every `nvcc` call, so it uses `os` directly: importing `subprocess` would
cost more than starting the tools.
"""

import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from nvshim.support.errors import NvshimError

TYPE_CHECKING = False  # as in typing, which is slow to import

if TYPE_CHECKING:
    from typing import NoReturn

Command = Sequence[str | Path]
Streams = tuple[int, int, int]  # descriptors for standard input, output and error

SHELL = "/bin/sh"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


class Finished:
    def __init__(self, returncode: int, stdout: bytes, stderr: bytes) -> None:
        self.returncode = returncode  # negative for death by a signal
        self.stdout = stdout
        self.stderr = stderr


def spawn(
    command: Command,
    streams: Streams = (0, 1, 2),
    env: Mapping[str, str] | None = None,
    group: int | None = None,
) -> int:
    """Start a program and return its process id. A `group` of 0 starts a new process group."""
    try:
        return os.posix_spawnp(
            command[0],
            tuple(command),
            os.environ if env is None else env,
            file_actions=[(os.POSIX_SPAWN_DUP2, old, new) for new, old in enumerate(streams)],
            setsigdef=_IGNORED_BY_PYTHON,
            setpgroup=os.getpgrp() if group is None else group,
        )
    except OSError as error:
        raise NvshimError(f"cannot run {command[0]}: {error.strerror}") from error


def fork(function: Callable[[], int], streams: Streams, group: int) -> int:
    """Run `function` in a copy of this process, whose exit status is its result."""
    if pid := os.fork():
        # Both sides do this, so that neither waits. It is refused once the child has exec'd.
        with suppress(PermissionError):
            os.setpgid(pid, group)
        return pid
    status = 1
    try:
        os.setpgid(0, group)
        signal.set_wakeup_fd(-1)
        for number in (*STOP_SIGNALS, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # lets it remove half-written files
        for new, old in enumerate(streams):
            os.dup2(old, new)
        status = function()
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)


def wait(pid: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def capture(command: Command, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> Finished:
    """Run a tool to its end, keeping its output. The caller judges the exit status."""
    with (
        os.fdopen(os.memfd_create("stdin"), "w+b") as source,
        os.fdopen(os.memfd_create("stdout"), "w+b") as output,
        os.fdopen(os.memfd_create("stderr"), "w+b") as errors,
    ):
        source.write(stdin)
        source.seek(0)
        status = wait(spawn(command, (source.fileno(), output.fileno(), errors.fileno()), env))
        output.seek(0)
        errors.seek(0)
        return Finished(status, output.read(), errors.read())


def supervise(
    command: Command, env: Mapping[str, str] | None = None, streams: Streams = (0, 1, 2)
) -> int:
    """Run a program in the foreground, and outlive it whatever signal ends it."""
    pid = spawn(command, streams, env)
    # The terminal sends its signals to the whole group, so only the others need passing on.
    for number in STOP_SIGNALS:
        from_terminal = number in (signal.SIGINT, signal.SIGQUIT) and _is_in_foreground()
        signal.signal(number, signal.SIG_IGN if from_terminal else lambda n, _: os.kill(pid, n))
    return wait(pid)


def _is_in_foreground() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def become(command: Command, env: Mapping[str, str] | None = None) -> "NoReturn":
    """Replace this process with a program."""
    sys.stdout.flush()
    for number in _IGNORED_BY_PYTHON:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], tuple(command), os.environ if env is None else env)
    except OSError as error:
        raise NvshimError(f"cannot run {command[0]}: {error.strerror}") from error


def die_by(number: int) -> "NoReturn":
    """End this process by a signal, which is how shells and make learn of an interrupt."""
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    sys.exit(128 + number)  # a container's first process survives its own signal


def which(name: str, search_path: str | None = None) -> list[Path]:
    """Every program that `name` could mean to a shell, best first."""
    folders = (os.environ.get("PATH", "") if search_path is None else search_path).split(":")
    paths = [Path(name)] if "/" in name else [Path(folder, name) for folder in folders]
    return [path.absolute() for path in paths if os.access(path, os.X_OK) and path.is_file()]
