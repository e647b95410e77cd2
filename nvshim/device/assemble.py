"""Runs ptxas on PTX that no plan of nvcc's covers."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from nvshim.formats.arch import Arch
from nvshim.formats.binary import text
from nvshim.support import process
from nvshim.support.errors import NvshimError


def assemble(ptxas: Path, ptx: Path, arch: Arch, options: Sequence[str], cubin: Path) -> bytes:
    """Write the cubin and return it. What ptxas has to say goes to standard error."""
    result = process.capture([ptxas, f"-arch={arch}", *options, ptx.absolute(), "-o", cubin])
    sys.stderr.write(text(result.stdout + result.stderr))
    if result.returncode:
        raise NvshimError(f"ptxas could not assemble {ptx.name} for {arch}")
    return cubin.read_bytes()


def newest_ptx_version(ptxas: Path) -> tuple[int, int]:
    """ptxas names it when it refuses a later one. CUDA 12 has no option that prints it."""
    result = process.capture([ptxas, "--input-as-string", ".version 99.0", "-o", os.devnull])
    found = re.search(rb"current version is '(\d+)\.(\d+)'", result.stderr)
    if found is None:
        raise NvshimError(f"cannot tell which PTX versions {ptxas} takes")
    return int(found[1]), int(found[2])
