"""The real tools that nvshim drives."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from nvshim.errors import NvshimError


@dataclass(frozen=True)
class Toolchain:
    nvcc: Path
    top: Path  # the toolkit's root: TOP in nvcc's plan
    include: Path
    libdevice: Path
    ptxas: Path
    clang_override: Path | None = None

    @property
    def clang(self) -> tuple[str, ...]:
        """The words that start clang."""
        if self.clang_override:
            return (str(self.clang_override),)
        package = find_spec("ziglang")
        if package is None or package.origin is None:
            raise NvshimError("no clang: install the ziglang package or set NVSHIM_CLANG")
        folder = Path(package.origin).parent
        return (str(folder / "zig"), "clang", "-nostdinc", "-isystem", str(folder / "lib/include"))
