"""Keeps the GPU in one child process, which is replaced when a kernel faults or hangs."""

import multiprocessing
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from fuzz import processes
from fuzz.gpu.driver import Device, DriverError
from fuzz.launch import Launch

_START_SECONDS = 60


@dataclass(frozen=True)
class Failure:
    reason: str


Result = str | Failure  # a digest of what the kernel wrote


class Runner:
    """Threads may share it."""

    def __init__(self, open_device: Callable[[], Device] = Device, timeout: float = 3) -> None:
        self._open_device, self._timeout = open_device, timeout
        self._lock = threading.Lock()
        self._child: BaseProcess | None = None
        self.seconds = 0.0  # for which the GPU was taken
        self.failures = Counter[str]()
        self.architecture = self._start()

    def _start(self) -> str:
        context = multiprocessing.get_context("spawn")  # a fork would copy other threads' locks
        self._pipe, theirs = context.Pipe()
        self._child = context.Process(target=_serve, args=(theirs, self._open_device), daemon=True)
        self._child.start()
        theirs.close()
        if isinstance(answer := self._receive(_START_SECONDS), Failure):
            raise DriverError(answer.reason)
        return answer

    def close(self) -> None:
        if self._child:
            self._child.kill()
            self._child.join()
            self._pipe.close()
        self._child = None

    def _receive(self, timeout: float) -> Result:
        try:
            answer: Result = self._pipe.recv() if self._pipe.poll(timeout) else Failure("timed out")
        except (EOFError, OSError):
            answer = Failure("the driver crashed")
        processes.check_stop()  # the same signal may have ended the child
        if isinstance(answer, Failure):
            self.failures[answer.reason] += 1
            self.close()
        return answer

    def run(self, cubin: bytes, launches: Sequence[Launch]) -> list[Result]:
        results: list[Result] = []
        with self._lock:
            start = time.monotonic()
            while len(results) < len(launches):
                processes.check_stop()
                if not self._child:
                    self._start()
                self._pipe.send((cubin, launches[len(results) :]))
                if isinstance(loaded := self._receive(_START_SECONDS), Failure):
                    results += [loaded] * (len(launches) - len(results))
                while self._child and len(results) < len(launches):
                    results.append(self._receive(self._timeout))
            self.seconds += time.monotonic() - start
        return results


def _serve(pipe: "Connection", open_device: Callable[[], Device]) -> None:
    with suppress(EOFError, KeyboardInterrupt):
        try:
            device = open_device()
            pipe.send(device.architecture)
            while True:
                cubin, launches = pipe.recv()
                device.load(cubin)
                pipe.send("loaded")
                for launch in launches:
                    pipe.send(device.run(launch))
        except DriverError as error:
            pipe.send(Failure(str(error)))
