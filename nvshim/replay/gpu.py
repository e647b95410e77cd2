"""One context of a GPU: loading code, launching it and timing it."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from nvshim.config import cache, digests
from nvshim.config.setting_table import clean_environment, user_cache
from nvshim.formats.arch import Arch
from nvshim.replay.driver import OUT, Driver, words
from nvshim.replay.launch import Launch
from nvshim.support import process
from nvshim.support.errors import NvshimError
from nvshim.toolkit.toolchain import Toolchain

_MAJOR, _MINOR, _PAGEABLE = 75, 76, 88  # attributes of a device
REGISTERS = 4  # of a function, as are these: the most dynamic shared memory, and those of clusters
_SET_BY_THE_HOST = (8, 9, 11, 12, 13, 14, 15)
_NON_BLOCKING = 1
_OWN_BLOCK = 2 << 20  # bytes: less might lie just after an array that the program overruns
_QUEUEING = 400_000  # nanoseconds that three calls may take


class Gpu:
    def __init__(self, driver: Driver, context: int, toolchain: Toolchain, scratch: Path) -> None:
        self.driver, self.context, self.toolchain, self.scratch = (
            driver,
            context,
            toolchain,
            scratch,
        )
        self._device = driver("cuCtxGetDevice", OUT)
        self.arch = Arch(10 * self._attribute(_MAJOR) + self._attribute(_MINOR))
        self.stream = driver("cuStreamCreate", OUT, _NON_BLOCKING)
        self._events = [driver("cuEventCreate", OUT, 0) for _ in range(2)]
        self._helpers: dict[str, int] = {}
        self.is_lost = False  # it has failed or hangs, and so would a release of memory

    def _attribute(self, number: int) -> int:
        return self.driver("cuDeviceGetAttribute", OUT, number, self._device)

    @cached_property
    def reaches_any_host_memory(self) -> bool:
        return bool(self._attribute(_PAGEABLE))

    @cached_property
    def name(self) -> str:
        with self.driver.placing():
            self.driver("cuDeviceGetName", text := self.driver.place(bytes(256)), 256, self._device)
            return self.driver.at(text, 256).partition(b"\0")[0].decode()

    def load(self, image: bytes) -> int:
        return self.driver("cuModuleLoadData", OUT, image + b"\0")

    def function(self, module: int, name: str) -> int:
        return self.driver("cuModuleGetFunction", OUT, module, name.encode() + b"\0")

    def has_function(self, module: int, name: str) -> bool:
        return not self.driver.attempt("cuModuleGetFunction", OUT, module, name.encode() + b"\0")[0]

    def variable(self, module: int, name: str) -> tuple[int, int] | None:
        """Its address and size."""
        status, found = self.driver.attempt(
            "cuModuleGetGlobal_v2", OUT, OUT, module, name.encode() + b"\0"
        )
        return None if status else (found[0], found[1])

    def attribute(self, function: int, number: int) -> int:
        return self.driver("cuFuncGetAttribute", OUT, number, function)

    def host_settings(self, function: int) -> dict[int, int]:
        answers = {
            n: self.driver.attempt("cuFuncGetAttribute", OUT, n, function) for n in _SET_BY_THE_HOST
        }
        return {number: found[0] for number, (status, found) in answers.items() if not status}

    def apply_settings(self, function: int, settings: dict[int, int]) -> None:
        own = self.host_settings(function)
        for number, value in settings.items():
            if own.get(number) != value:
                self.driver.attempt("cuFuncSetAttribute", function, number, value)

    @contextmanager
    def memory(self, contents: bytes | int) -> Iterator[int]:
        """Device memory with these bytes, or so many of any kind."""
        size = contents if isinstance(contents, int) else len(contents)
        address = self.driver("cuMemAlloc_v2", OUT, max(size, _OWN_BLOCK))
        try:
            if isinstance(contents, bytes):
                self.driver.write(address, contents)
            yield address
        finally:
            if not self.is_lost:
                self.driver.attempt("cuMemFree_v2", address)

    def launch(self, function: int, launch: Launch) -> None:
        driver, attributes = self.driver, launch.own_attributes
        with driver.placing():
            values = driver.place(words(*map(driver.place, launch.arguments)))
            shape = (*launch.sizes, launch.shared, self.stream)
            if attributes:
                listed = driver.place(b"".join(attributes))
                config = struct.pack("<7I4xQQI4x", *shape, listed, len(attributes))
                driver("cuLaunchKernelEx", config, function, values, 0)
            elif launch.is_cooperative:
                driver("cuLaunchCooperativeKernel", function, *shape, values)
            else:
                driver("cuLaunchKernel", function, *shape, values, 0)

    def help(self, name: str, blocks: int, *arguments: int, threads: int = 512) -> None:
        """Starts one of helpers.cu."""
        if name not in self._helpers:
            self._helpers[name] = self.function(self._helper_module, name)
        if blocks:
            launch = Launch(name, (blocks, 1, 1, threads, 1, 1), 0, tuple(map(words, arguments)))
            self.launch(self._helpers[name], launch)

    @cached_property
    def _helper_module(self) -> int:
        return self.load(helper_image(self.toolchain, self.arch, self.scratch))

    def synchronise(self) -> None:
        self.driver("cuStreamSynchronize", self.stream)

    def start_timed(self, function: int, launch: Launch) -> None:
        self.help("pause", 1, _QUEUEING, threads=1)
        self.driver("cuEventRecord", self._events[0], self.stream)
        self.launch(function, launch)
        self.driver("cuEventRecord", self._events[1], self.stream)

    def elapsed(self) -> float:
        """In seconds."""
        self.synchronise()
        bits = self.driver("cuEventElapsedTime_v2", OUT, *self._events)
        return max(float(struct.unpack("<f", words(bits)[:4])[0]) / 1000, 1e-9)


def helper_image(toolchain: Toolchain, arch: Arch, scratch: Path) -> bytes:
    def build() -> bytes:
        # nvcc hands its arguments to a shell, so the package's path stays out of them.
        source, output = scratch / "helpers.cu", scratch / "helpers.fatbin"
        source.write_bytes(Path(__file__).with_name("helpers.cu").read_bytes())
        command = [
            toolchain.nvcc,
            "-fatbin",
            "-no-compress",
            "-std=c++17",
            f"-arch={arch}",
            source,
            "-o",
            output,
        ]
        environment = {**clean_environment(), "NVCC_PREPEND_FLAGS": "", "NVCC_APPEND_FLAGS": ""}
        if (result := process.capture([*map(str, command)], env=environment)).returncode:
            raise NvshimError(
                f"cannot build the replay's own kernels:\n{result.stderr.decode(errors='replace')}"
            )
        return output.read_bytes()

    return cache.remember(
        user_cache() / "runtime", ["helpers", str(arch), digests.of_file(toolchain.nvcc)], build
    )
