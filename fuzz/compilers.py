"""Builds a batch of kernels with nvcc, or with a command that takes nvcc's arguments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fuzz import processes
from fuzz.generator.flavours import FUSING, Flavour
from fuzz.probes import FIRED

_UNOPTIMISED = ("-Xptxas", "-O0")


class BuildError(Exception):
    """Holds the compiler's messages."""


class BuildTimeoutError(BuildError):
    """Halving the file to find the kernel would cost that time again at each step."""


@dataclass(frozen=True)
class Build:
    cubin: bytes
    messages: list[str]


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    flags: tuple[str, ...]
    seconds: float  # for one command
    is_reference: bool = False

    def options(self, flavour: Flavour) -> list[str]:
        exact = () if flavour == FUSING else ("-fmad=false",)
        # The reference needs no link-time optimiser, which not every toolkit has.
        link = ("-rdc=true" if self.is_reference else flavour.link,) if flavour.link else ()
        return ["-w", *exact, *flavour.flags, *filter(None, link), *self.flags]

    def with_flags(self, *flags: str) -> "Compiler":
        return replace(self, flags=(*self.flags, *flags))

    def build(self, sources: Sequence[Path], flavour: Flavour) -> Build:
        cubin = sources[0].with_suffix(".cubin")
        link = ["-dlink"] if flavour.link else []
        messages = self._run([*self.options(flavour), *link, "-cubin", *sources, "-o", cubin])
        return Build(cubin.read_bytes(), messages)

    def build_unoptimised(
        self, sources: Sequence[Path], flavour: Flavour, assembler: "Compiler"
    ) -> Build:
        """Its PTX through `ptxas -O0`. Given that option itself, nvshim might choose other PTX."""
        if flavour.link == "-dlto" or self.is_reference:
            return self.with_flags(*_UNOPTIMISED).build(sources, flavour)
        files = [each.with_suffix(".ptx") for each in sources]
        for source, file in zip(sources, files, strict=True):
            self._run([*self.options(flavour), "-ptx", source, "-o", file])
        return assembler.with_flags(*_UNOPTIMISED).build(files, flavour)

    def _run(self, arguments: Sequence[str | Path]) -> list[str]:
        try:
            status, output = processes.run([*self.command, *arguments], self.seconds)
        except TimeoutError as error:
            raise BuildTimeoutError(f"it did not finish in {self.seconds:g} s") from error
        lines = output.splitlines()
        if status:
            errors = "\n".join(line for line in lines if not line.startswith(FIRED))
            raise BuildError(errors[:2000] or f"exit status {status}")
        return lines
