"""One source file for one architecture: what the driver hands to the device compiler."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class CodeOptions:
    """The nvcc options that shape device code. Dumps and embedded IR store them by field name."""

    arch: str  # such as "sm_90a", for cicc's compute_90a
    ftz: bool = False
    prec_div: bool = True
    prec_sqrt: bool = True
    fmad: bool = True
    fast_math: bool = False
    restrict: bool = False
    relocatable: bool = False
    debug: bool = False  # -G
    line_info: bool = False  # -lineinfo, as the user asked for it
    fast_compile: str = "0"  # -Ofc
    max_registers: int | None = None
    ptxas_arch: str | None = None  # the real architecture, if the plan assembles this PTX
    ptxas_options: tuple[str, ...] = ()  # without the architecture, input and output

    @property
    def sm(self) -> int:
        return int(self.arch.removeprefix("sm_").rstrip("af"))


@dataclass(frozen=True)
class CiccRun:
    """The finished run of cicc that the `source` front end starts from."""

    command: tuple[str, ...]  # as run, with variables expanded
    preprocessed: Path
    lowered_c: Path


@dataclass(frozen=True)
class Unit:
    source: Path  # absolute
    output: Path  # absolute: the file that the user asked nvcc for
    module_id: str  # a C identifier, unique among the units of a program
    options: CodeOptions
    reference_ptx: Path  # cicc's PTX, or the user's .ptx input
    cicc: CiccRun | None  # None for a .ptx input
    scratch: Path  # an existing private folder for this unit alone
    ptx: Path  # written: the PTX to assemble
    bitcode: Path | None = None  # written, if asked for and the unit has IR
    link_time: bool = False  # the bitcode is for -dlto, and not only for `embed-ir`
    ships_ptx: bool = True  # False if only a cubin is made of it
    other_archs: tuple[str, ...] = ()  # of the further cubins that are made of it
    keep_reference: str | None = None  # why this unit must keep nvcc's PTX
    distrust_source: str | None = None  # why its lowered C may not mean what that PTX does

    @property
    def nvcc_ir(self) -> Path:
        """Written by cicc under -dlto: NVIDIA's LTO-IR."""
        return self.scratch / "nvcc.ltoir"

    @property
    def link_facts(self) -> Path:
        """Written under -dlto: what a device link must know beside the bitcode, in JSON."""
        return self.scratch / "link.json"

    @property
    def origin(self) -> Path:
        """Written under `embed-ir`: all that is needed to build the unit again, in JSON."""
        return self.scratch / "origin.json"

    @property
    def record(self) -> Path:
        """Written: the unit's `unit.json`."""
        return self.scratch / "unit.json"
