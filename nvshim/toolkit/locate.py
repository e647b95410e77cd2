"""Finds NVIDIA's nvcc and the installed packages, on the path of every `nvcc` call."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from nvshim.support import process
from nvshim.support.errors import NvshimError

# nvshim answers this argument with IDENTITY, which shows it through any link or wrapper script.
IDENTIFY = "--nvshim-identify"
IDENTITY = "this nvcc is nvshim"

_USUAL_FOLDERS = ("/usr/local/cuda", "/opt/cuda")


class NoToolkit(NvshimError):
    """No nvcc of NVIDIA's could be found."""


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
    for wheels in installed("nvidia"):
        yield from sorted(wheels.glob("cu[0-9]*/bin/nvcc"), reverse=True)


@cache
def load_site_packages() -> None:
    """Do the part of Python's start-up that -S left out."""
    if sys.flags.no_site:
        import site

        site.main()


def installed(package: str) -> list[Path]:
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
    from nvshim.toolkit.homes import complete_wheels

    return complete_wheels(top) / "bin/nvcc"
