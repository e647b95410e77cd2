"""Runs small CUDA programs on this processor, with the stand-in GPU of emulator/.

Build with FLAGS, and run with `env=environment()`.
"""

import fcntl
import hashlib
import os
import subprocess
from functools import cache
from pathlib import Path

import pytest

from nvshim.config.setting_table import user_cache
from nvshim.driver.context import find_toolchain
from nvshim.toolkit.locate import find_nvcc

FLAGS = ("-arch=sm_90", "-cudart", "shared", "-no-compress")

_SOURCES = Path(__file__).with_name("emulator")
_NAMES = ("libcudart.so.13", "libcupti.so.13", "libcuda.so")  # links to libcuda.so.1
_COMPILE = (
    *("g++", "-std=gnu++20", "-O1", "-fno-strict-aliasing", "-frounding-math", "emulator.cpp"),
    *("-shared", "-fPIC", "-fno-semantic-interposition", "-pthread", "-ldl"),
    "-Wl,--version-script=exports.txt,-Bsymbolic,-soname=libcuda.so.1,-z,nodelete",
)


@cache
def include() -> Path:
    """The toolkit's headers. Skips the test if the emulator cannot be built with them."""
    chosen = os.environ.get("NVSHIM_NVCC")
    headers = find_toolchain(find_nvcc(Path(chosen) if chosen else None)).include
    if not (headers / "cupti.h").exists():
        pytest.skip("the emulator needs cupti.h")
    if "#define CUDA_VERSION 13" not in (headers / "cuda.h").read_text():
        pytest.skip("the emulator needs CUDA 13")
    return headers


@cache
def folder() -> Path:
    """Where the libraries are. The first process to ask builds them, while the others wait."""
    command = [*_COMPILE, "-isystem", str(include())]
    sources = [path.read_bytes() for path in sorted(_SOURCES.iterdir())]
    key = hashlib.sha256(ascii((command, sources, (include() / "cuda.h").stat().st_size)).encode())
    built = user_cache() / f"emulator-{key.hexdigest()[:16]}"
    built.mkdir(parents=True, exist_ok=True)
    with (built / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (built / _NAMES[-1]).exists():
            subprocess.run([*command, "-o", built / "libcuda.so.1"], cwd=_SOURCES, check=True)
            for name in _NAMES:
                (built / name).unlink(missing_ok=True)
                (built / name).symlink_to("libcuda.so.1")
    return built


def environment() -> dict[str, str]:
    """The variables under which a program finds the stand-ins for NVIDIA's libraries."""
    folders = (str(folder()), os.environ.get("LD_LIBRARY_PATH"))
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders))}
