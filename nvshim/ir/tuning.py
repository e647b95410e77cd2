"""Optimised IR to final PTX."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nvshim.ir import codegen
from nvshim.settings import Settings
from nvshim.unit import CodeOptions


@dataclass(frozen=True)
class Job:
    options: CodeOptions
    settings: Settings
    ptx_version: tuple[int, int]
    ptxas: Path
    scratch: Path
    reference_ptx: Path | None = None
    frontend_ir: str | None = None
    alternative: Callable[[], str] | None = None


@dataclass(frozen=True)
class Finished:
    ptx: str
    cubin: Path | None = None


def finish(ir: str, job: Job) -> Finished:
    return Finished(codegen.emit_ptx(ir, job.options, job.ptx_version, job.settings.llvm_options))
