"""The real tools that nvshim drives."""

import re
import sys
from pathlib import Path
from typing import NamedTuple

from nvshim.support import process
from nvshim.support.errors import NvshimError
from nvshim.toolkit.locate import installed

# The words that start `nvshim`. With -S a plain link never waits for the installed packages.
NVSHIM = (sys.executable, "-PS", str(Path(__file__).parents[1] / "__main__.py"))


class Toolchain(NamedTuple):
    nvcc: Path
    top: Path  # the toolkit's root: TOP in nvcc's plan
    include: Path
    libdevice: Path
    ptxas: Path
    clang_override: Path | None = None

    @property
    def has_cupti(self) -> bool:
        folders = self.include, self.top / "extras/CUPTI/include"
        return any((each / "cupti.h").exists() for each in folders)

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
    for folder in installed("ziglang"):
        return (str(folder / "zig"), "clang", "-nostdinc", "-isystem", str(folder / "lib/include"))
    raise NvshimError("no clang: install the ziglang package or set NVSHIM_CLANG")


def version_of(nvcc: Path) -> str:
    """Such as "13.0.88", or "" if nvcc does not say."""
    found = re.search(rb", V(\d+[.\d]*)", process.capture([nvcc, "--version"]).stdout)
    return found[1].decode() if found else ""
