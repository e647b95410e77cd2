"""The command line of NVIDIA's `fatbinary`, as nvcc's plan spells it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nvshim.formats import fatbin
from nvshim.formats.fatbin import Linkage, Style

_IMAGE = re.compile(r"kind=(elf|ptx),sm=(\d+[af]?),file=(.+)", re.DOTALL)
_LEVELS = {
    "default": fatbin.DEFAULT_LEVEL,
    "balance": fatbin.DEFAULT_LEVEL,
    "size": 22,
    "none": None,
}
_SWITCHES = {"64", "g", "device-c", "link", "compress-all"}
# cicc-cmdline is stored only with NVIDIA's own LTO-IR.
_VALUED = {
    "create",
    "embedded-fatbin",
    "ident",
    "cmdline",
    "cicc-cmdline",
    "compress",
    "compress-mode",
}


@dataclass(frozen=True)
class Input:
    kind: str  # "elf" or "ptx"
    arch: str  # such as "90a"
    file: Path


@dataclass(frozen=True)
class Request:
    output: Path | None
    inputs: tuple[Input, ...]
    style: Style
    compress_cubins: bool


def linkage_of(arguments: Sequence[str]) -> Linkage:
    names = {argument.lstrip("-") for argument in arguments}
    if names & {"device-c", "c"}:
        return Linkage.RELOCATABLE
    return Linkage.LINKED if "link" in names else Linkage.PLAIN


def parse(arguments: Sequence[str], cuda_major: int = 13) -> Request | None:
    """What the arguments ask for, or None if only NVIDIA's tool can do it."""
    options: dict[str, str] = {}
    inputs = []
    for argument in arguments:
        name, equals, value = argument.lstrip("-").partition("=")
        if name == "image3" and (image := _IMAGE.fullmatch(value)):
            inputs.append(Input(image[1], image[2], Path(image[3])))
        elif argument.startswith("-") and name in (_VALUED if equals else _SWITCHES):
            options[name] = value
        else:
            return None
    mode, compress = options.get("compress-mode", "default"), options.get("compress", "true")
    if mode == "default" and cuda_major < 13:
        mode = "speed"  # LZ4, since the first drivers for CUDA 12 cannot read zstd
    if mode not in _LEVELS or compress not in ("true", "false"):
        return None
    level = _LEVELS[mode] if compress == "true" else None
    return Request(
        output=Path(options["create"]) if "create" in options else None,
        inputs=tuple(inputs),
        style=Style(options.get("ident", ""), options.get("cmdline", ""), "g" in options, level),
        compress_cubins=mode == "size" or bool(options.keys() & {"compress-all", "device-c", "g"}),
    )
