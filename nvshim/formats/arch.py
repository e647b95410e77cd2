"""GPU architectures by name, and which code suits which."""

import re
from typing import NamedTuple

from nvshim.support.errors import NvshimError

_NAME = re.compile(r"(?:sm_|compute_|lto_)?(\d{2,3})([af]?)")
_SUFFIXES = ("", "f", "a")  # from the most portable to the most capable


class Arch(NamedTuple):
    """Ordered from the least capable to the most."""

    sm: int
    specificity: int = 0

    @staticmethod
    def parse(name: str) -> "Arch":
        found = _NAME.fullmatch(name)
        if found is None:
            raise NvshimError(f"'{name}' is not an architecture such as sm_90 or sm_90a")
        return Arch.of(int(found[1]), found[2])

    @staticmethod
    def of(sm: int, suffix: str) -> "Arch":
        return Arch(sm, _SUFFIXES.index(suffix))

    @property
    def suffix(self) -> str:
        return _SUFFIXES[self.specificity]

    def compiles_for(self, target: "Arch") -> bool:
        """Whether PTX or IR for this architecture can be compiled for the target."""
        if self.suffix == "a":
            return self == target
        return self.runs_on(target) if self.suffix else self.sm <= target.sm

    def runs_on(self, target: "Arch") -> bool:
        """Whether machine code for this architecture runs on the target."""
        if self.suffix == "a":
            return self.sm == target.sm
        return self.sm // 10 == target.sm // 10 and self.sm <= target.sm

    def __str__(self) -> str:
        return f"sm_{self.sm}{self.suffix}"
