"""What goes to a job and what comes back. sccache moves one input file and a few outputs."""

import marshal
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nvshim.support.errors import NvshimError

_MARK = b"\nnvshim packet 1\n"
_LENGTH = 8  # bytes
_REPRODUCIBLE = 2  # marshal's later versions depend on reference counts


@dataclass
class Inputs:
    """They follow the preprocessed source in its file, and so are in the job's cache key."""

    files: dict[str, tuple[int, bytes]] = field(default_factory=dict)  # with their modes
    links: dict[str, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)  # of variables, and of large files
    hooks: dict[str, bytes] = field(default_factory=dict)  # compiled, by their names in a unit
    attempt: str = ""

    def append_to(self, source: Path) -> None:
        with source.open("ab") as file:
            file.write(_packed(vars(self)))

    @staticmethod
    def remove_from(source: Path) -> None:
        text, fields = _unpacked(source.read_bytes())
        if fields:
            os.truncate(source, len(text))

    @staticmethod
    def split(data: bytes) -> tuple[bytes, "Inputs"]:
        text, fields = _unpacked(data)
        return text, Inputs(**fields)


@dataclass
class Result:
    on_worker: bool
    failure: str = ""  # why the client must do this job itself
    reads: dict[str, str] = field(default_factory=dict)  # with the digests that the job saw
    stdout: bytes = b""
    stderr: bytes = b""
    outputs: list[bytes] = field(default_factory=list)
    unit_files: dict[str, bytes] = field(default_factory=dict)
    dump: dict[str, bytes] = field(default_factory=dict)

    def write(self, file: Path) -> None:
        file.write_bytes(_packed(vars(self)))

    @staticmethod
    def read(file: Path) -> "Result":
        text, fields = _unpacked(file.read_bytes())
        if text or not fields:
            raise NvshimError(f"{file} is not the result of a job of this nvshim")
        return Result(**fields)


def _packed(fields: dict[str, Any]) -> bytes:
    data = marshal.dumps(fields, _REPRODUCIBLE)
    return data + len(data).to_bytes(_LENGTH) + _MARK


def _unpacked(data: bytes) -> tuple[bytes, dict[str, Any]]:
    if not data.endswith(_MARK):
        return data, {}
    end = len(data) - len(_MARK) - _LENGTH
    start = end - int.from_bytes(data[end : end + _LENGTH])
    return data[:start], marshal.loads(data[start:end])


def files_in(folder: Path, pattern: str = "*") -> dict[str, bytes]:
    """Preprocessed text is large, and no later step reads it."""
    files = (each for each in sorted(folder.glob(pattern)) if each.is_file())
    return {each.name: each.read_bytes() for each in files if each.suffix != ".ii"}


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        (folder / Path(name).name).write_bytes(data)
