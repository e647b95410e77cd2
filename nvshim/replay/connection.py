"""Runs a program with the agent of agent.c in each of its processes."""

import mmap
import os
import signal
import socket
import struct
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from nvshim.instrument import RUNTIME
from nvshim.instrument.host_build import HostBuild
from nvshim.replay.driver import SCRATCH_BYTES, Driver, Fatal
from nvshim.replay.launch import Launch, Shape
from nvshim.support import process
from nvshim.support.errors import NvshimError
from nvshim.toolkit.toolchain import Toolchain

_REQUEST = struct.Struct("<64s12Q")
_LINGERING = 2  # seconds for processes that outlive the command


class ProgramEnded(NvshimError):
    """In the middle of a replay."""


class Agent(Driver):
    """Its calls are possible only while its process is stopped at a launch."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel, self.lines = channel, channel.makefile("r", errors="surrogateescape")
        _, pid, memory, address, *problem = self.lines.readline().split()
        if problem:
            raise NvshimError(f"cannot watch the program: {' '.join(problem)}")
        self.pid, self.unloaded = int(pid), list[list[str]]()
        with Path(f"/proc/{pid}/fd/{memory}").open("r+b") as file:
            super().__init__(mmap.mmap(file.fileno(), SCRATCH_BYTES), int(address))

    def _send(self, function: str, words: list[int]) -> None:
        self._channel.sendall(_REQUEST.pack(function.encode(), *words, *[0] * (12 - len(words))))

    def _call(self, function: str, words: list[int]) -> int:
        with suppress(OSError):
            self._send(function, words)
            while (line := self.lines.readline()).startswith("unload"):  # from another thread
                self.unloaded.append(line.split())
            if line:
                return int(line)
        raise ProgramEnded("the program ended during its replay")

    def wait(self, context: int, seconds: int) -> bool:
        return not self.attempt("nvshim_wait_for_device", context, seconds)[0]

    def go_on(self, next_stop: int) -> None:
        with suppress(OSError):
            self._send("", [next_stop])


class Watcher(Protocol):
    """One for each process."""

    def at_launch(self, launch: Launch) -> int:
        """Returns the number of the next launch of this shape to stop at, or 0."""

    def at_unload(self, context: int, module: int) -> None: ...


def _agent_library(toolchain: Toolchain, scratch: Path) -> Path:
    build = HostBuild(("g++",), toolchain, scratch)
    if not toolchain.has_cupti:
        raise NvshimError(
            "the toolkit has no CUPTI, which replay needs: pip install nvidia-cuda-cupti"
        )
    files = (Path(__file__).with_name("agent.c"), RUNTIME / "events.c")
    return build.remembered("agent", lambda: build.shared_library(map(build.compile, files)))


def watch(
    command: Sequence[str],
    watcher_of: Callable[[Agent], Watcher],
    toolchain: Toolchain,
    scratch: Path,
    output: int,
) -> tuple[int, list[Shape]]:
    """The program's exit status, and all its launches. One launch is attended to at a time."""
    shapes, turn = list[Shape](), threading.Lock()
    failures, threads = list[BaseException](), list[threading.Thread]()

    def serve(channel: socket.socket) -> None:
        try:
            with channel:
                _attend(agent := Agent(channel), watcher_of(agent), turn, shapes)
        except Exception as error:
            failures.append(error)
            with suppress(OSError):  # its reader may still hold it open
                channel.shutdown(socket.SHUT_RDWR)

    def accept() -> None:
        with suppress(OSError):
            while True:
                threads.append(
                    threading.Thread(target=serve, args=[server.accept()[0]], daemon=True)
                )
                threads[-1].start()

    library = _agent_library(toolchain, scratch)
    folder = os.open(
        scratch, os.O_RDONLY
    )  # a socket's name is short, and this one's path may not be
    name = f"/proc/{os.getpid()}/fd/{folder}/socket-{os.urandom(4).hex()}"
    with socket.create_server(name, family=socket.AF_UNIX) as server:
        threading.Thread(target=accept, daemon=True).start()
        variables = {"CUDA_INJECTION64_PATH": str(library), "NVSHIM_REPLAY": name}
        handlers = {number: signal.getsignal(number) for number in process.STOP_SIGNALS}
        status = process.supervise(command, os.environ | variables, (0, output, 2))
        for number, handler in handlers.items():  # or a second run would ignore Ctrl-C
            signal.signal(number, handler)
        server.shutdown(socket.SHUT_RDWR)
    os.close(folder)
    with turn:
        pass
    for each in threads:
        each.join(_LINGERING)
    if failures:
        raise failures[0]
    return status, shapes


def _attend(agent: Agent, watcher: Watcher, turn: threading.Lock, shapes: list[Shape]) -> None:
    for line in agent.lines:
        kind, name, *rest = line.split()
        numbers = [int(each) for each in rest if each[0] != "x"]
        data = [bytes.fromhex(each[1:]) for each in rest if each[0] == "x"]
        if kind == "shape":
            shapes.append(
                Shape(name, tuple(numbers[3:]), numbers[0], numbers[1], numbers[2], *data)
            )
        elif kind == "unload":
            agent.unloaded.append([kind, name, *rest])
        else:
            number, context, module, function, shared, is_cooperative, *sizes = numbers
            handles = number, context, module, function
            launch = Launch(
                name, tuple(sizes), shared, tuple(data[1:]), bool(is_cooperative), data[0], *handles
            )
            while agent.unloaded:
                watcher.at_unload(*map(int, agent.unloaded.pop(0)[1:]))
            with turn:
                try:
                    agent.go_on(watcher.at_launch(launch))
                except Fatal:  # its own launch would do the same
                    os.kill(agent.pid, signal.SIGKILL)
                    return
