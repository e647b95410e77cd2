"""Calls of libcuda, in this process or in another."""

import ctypes
import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

from nvshim.support.errors import NvshimError

SCRATCH_BYTES = 2**28
NO_GPU = "this needs a GPU, and there is none here, or no driver for it"
_CHUNK = 2**26
OUT = object()  # an argument through which the call returns eight bytes
Argument = int | bytes | object


class DriverError(NvshimError):
    def __init__(self, function: str, status: int) -> None:
        super().__init__(f"{function} gives {DriverError.of(status)}")

    @staticmethod
    def of(status: int) -> str:
        return _ERRORS.get(status, f"error {status}")


class Fatal(Exception):
    """A body has ended the context, or never ends. Says how, as a clause."""


class Driver:
    """Pointers lead into scratch memory that both sides see."""

    def __init__(self, scratch: mmap.mmap, address: int) -> None:
        self.scratch, self._address, self._used = scratch, address, 0

    def _call(self, function: str, words: list[int]) -> int:
        raise NotImplementedError

    def wait(self, context: int, seconds: int) -> bool:
        """Whether the device's work ends, without a fault, within the time."""
        raise NotImplementedError

    def place(self, data: bytes) -> int:
        """The address of a copy, which lasts until the end of the `placing` around it."""
        start, self._used = self._used, self._used + len(data) + -len(data) % 16
        if self._used > SCRATCH_BYTES:
            raise NvshimError("it is too large to be sent to the program")
        self.scratch[start : start + len(data)] = data
        return self._address + start

    def at(self, address: int, size: int) -> bytes:
        return self.scratch[address - self._address : address - self._address + size]

    @contextmanager
    def placing(self) -> Iterator[None]:
        used = self._used
        try:
            yield
        finally:
            self._used = used

    def attempt(self, function: str, *arguments: Argument) -> tuple[int, list[int]]:
        """The status, and what each OUT received. Bytes are passed by their address."""
        with self.placing():
            words = [
                e if isinstance(e, int) else self.place(e if isinstance(e, bytes) else bytes(8))
                for e in arguments
            ]
            status = self._call(function, words)
            pairs = zip(arguments, words, strict=True)
            return status, [
                int.from_bytes(self.at(word, 8), "little") for e, word in pairs if e is OUT
            ]

    def __call__(self, function: str, *arguments: Argument) -> int:
        """Returns the first OUT. Raises DriverError."""
        status, results = self.attempt(function, *arguments)
        if status:
            raise DriverError(function, status)
        return results[0] if results else 0

    def read(self, address: int, size: int) -> bytes:
        parts = []
        for start in range(0, size, _CHUNK):
            with self.placing():
                here, length = self._address + self._used, min(_CHUNK, size - start)
                self("cuMemcpy", here, address + start, length)
                parts.append(self.at(here, length))
        return b"".join(parts)

    def write(self, address: int, data: bytes) -> None:
        for start in range(0, len(data), _CHUNK):
            part = data[start : start + _CHUNK]
            self("cuMemcpy", address + start, part, len(part))
        self("cuCtxSynchronize")  # such a copy may return before it is done


# Those that a replay may meet, from cuda.h.
_ERRORS = {
    1: "an invalid value",
    2: "no memory",
    100: "no device",
    700: "an illegal address",
    701: "too few resources for the launch",
    710: "a failed assertion",
    715: "an illegal instruction",
    716: "a misaligned address",
    719: "a failed launch",
    720: "too large a cooperative grid",
}


def words(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}Q", *numbers)


class LocalDriver(Driver):
    def __init__(self) -> None:
        """Raises NvshimError if there is no GPU."""
        scratch = mmap.mmap(-1, SCRATCH_BYTES)
        super().__init__(scratch, ctypes.addressof(ctypes.c_char.from_buffer(scratch)))
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
            self("cuInit", 0)
        except (OSError, DriverError):
            raise NvshimError(NO_GPU) from None

    def _call(self, function: str, words: list[int]) -> int:
        return int(getattr(self._library, function)(*map(ctypes.c_uint64, words)))

    def wait(self, context: int, seconds: int) -> bool:
        statuses: list[int] = []

        def synchronize() -> None:
            self._call("cuCtxSetCurrent", [context])
            statuses.append(self._call("cuCtxSynchronize", []))

        (waiting := Thread(target=synchronize, daemon=True)).start()
        waiting.join(seconds)
        return statuses == [0]
