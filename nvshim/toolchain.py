"""The real tools that nvshim drives, and how it finds them."""

import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nvshim import process
from nvshim.errors import NvshimError

# The words that start `nvshim`. With -S a plain link never waits for the installed packages.
NVSHIM = (sys.executable, "-PS", str(Path(__file__).with_name("__main__.py")))

# nvshim answers this argument with IDENTITY, which shows it through any link or wrapper script.
IDENTIFY = "--nvshim-identify"
IDENTITY = "this nvcc is nvshim"

_USUAL_FOLDERS = ("/usr/local/cuda", "/opt/cuda")


class NoToolkit(NvshimError):
    """No nvcc of NVIDIA's could be found."""


class Toolchain(NamedTuple):
    nvcc: Path
    top: Path  # the toolkit's root: TOP in nvcc's plan
    include: Path
    libdevice: Path
    ptxas: Path
    clang_override: Path | None = None

    @property
    def clang(self) -> tuple[str, ...]:
        return clang_command(self.clang_override)

    @property
    def home(self) -> Path:
        """The folder that CUDA_HOME should name. conda's TOP lies two levels below it."""
        return self.top.parent.parent if self.top.parent.name == "targets" else self.top


def clang_command(override: Path | None) -> tuple[str, ...]:
    """The words that start clang."""
    if override:
        return (str(override),)
    for folder in _installed("ziglang"):
        return (str(folder / "zig"), "clang", "-nostdinc", "-isystem", str(folder / "lib/include"))
    raise NvshimError("no clang: install the ziglang package or set NVSHIM_CLANG")


def find_nvcc(override: Path | None = None) -> Path:
    """NVIDIA's nvcc, or a wrapper that leads to it. Never nvshim."""
    if override:
        return _chosen_nvcc(override)
    for candidate in _candidates():
        if nvcc := _unless_nvshim(candidate):
            return nvcc
    raise NoToolkit(
        "cannot find NVIDIA's nvcc. Put a CUDA toolkit's bin folder on the PATH, set NVSHIM_NVCC, "
        "or install nvshim with its `cuda` extra"
    )


def version_of(nvcc: Path) -> str:
    """Such as "13.0.88", or "" if nvcc does not say."""
    found = re.search(rb", V(\d+[.\d]*)", process.capture([nvcc, "--version"]).stdout)
    return found[1].decode() if found else ""


def _chosen_nvcc(name: Path) -> Path:
    candidates = process.which(str(name))
    if not candidates:
        raise NvshimError(f"the nvcc setting names {name}, which is not a program")
    for candidate in candidates:
        if nvcc := _unless_nvshim(candidate):
            return nvcc
    raise NvshimError(f"the nvcc setting names {name}, which leads back to nvshim")


def _candidates() -> Iterator[Path]:
    yield from process.which("nvcc")
    homes = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), *_USUAL_FOLDERS)
    for home in filter(None, homes):
        yield from process.which(f"{home}/bin/nvcc")
    for wheels in _installed("nvidia"):
        yield from sorted(wheels.glob("cu[0-9]*/bin/nvcc"), reverse=True)


@cache
def load_site_packages() -> None:
    """Do the part of Python's start-up that -S left out."""
    if sys.flags.no_site:
        import site

        site.main()


def _installed(package: str) -> list[Path]:
    from importlib.util import find_spec

    load_site_packages()
    spec = find_spec(package)
    return [Path(folder) for folder in spec.submodule_search_locations or ()] if spec else []


def _unless_nvshim(candidate: Path) -> Path | None:
    # nvcc looks for its profile beside the name it was started by, so a lone link cannot work.
    for path in (candidate, candidate.resolve()):
        if path.with_name("nvcc.profile").is_file() and _is_elf(path):
            return _completed(path)
    return None if IDENTITY.encode() in process.capture([candidate, IDENTIFY]).stdout else candidate


def _is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _completed(nvcc: Path) -> Path:
    """The same nvcc in a toolkit that can link, if it comes from NVIDIA's wheels."""
    top = nvcc.parent.parent
    if top.parent.name != "nvidia" or (top / "lib64").exists():
        return nvcc
    from nvshim.homes import complete_wheels

    return complete_wheels(top) / "bin/nvcc"
