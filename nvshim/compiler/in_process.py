"""The host runtime inside a Python process, for cubins that it loads by any means."""

import ctypes
import os
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from nvshim.config.setting_table import from_environment
from nvshim.config.settings import resolve
from nvshim.driver.context import find_toolchain
from nvshim.instrument import RUNTIME
from nvshim.instrument.host import Needs
from nvshim.instrument.host_build import HostBuild
from nvshim.toolkit.locate import find_nvcc


@cache
def _runtime(needs: bytes) -> ctypes.CDLL:
    """Each unit gets a library of its own, so that it has its own results."""
    wanted = Needs.read(needs)
    toolchain = find_toolchain(find_nvcc(resolve(from_environment(os.environ)).nvcc))
    with TemporaryDirectory(prefix="nvshim-") as folder:
        build = HostBuild(("g++",), toolchain, Path(folder))
        own = build.remembered("in process", lambda: build.compile(RUNTIME / "in_process.c"))
        parts = [own, build.runtime(), *map(build.private_group, wanted.files)]
        library = ctypes.CDLL(str(build.shared_library(parts)))
    library.nvshim_start(wanted.tag.encode(), 1)
    return library


def start(needs: bytes) -> None:
    """Call this before the first launch."""
    _runtime(needs)


def collect(needs: bytes, folder: Path) -> Path:
    """Waits for the device, and writes the buffers as they now are to a new run in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    run = mkdtemp(prefix=f"python-{os.getpid()}-", dir=folder)
    _runtime(needs).nvshim_collect(os.fsencode(run))
    return Path(run)
