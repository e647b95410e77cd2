"""nvshim's own settings."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Transform:
    kind: str  # "pass" or "pass-command"
    value: str


@dataclass(frozen=True)
class Settings:
    dump_ir: Path | None = None
    frontend: str = "auto"
    transforms: tuple[Transform, ...] = ()  # in the order given
    link_ir: tuple[Path, ...] = ()
    link_host: tuple[Path, ...] = ()
    kernel: str | None = None
    opt: int = 3
    llvm_options: tuple[str, ...] = ()
    override_ir: Path | None = None
    embed_ir: bool = False
    cache: Path | None = None
    nvcc: Path | None = None
    clang: Path | None = None
