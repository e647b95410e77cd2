"""Reads the files that programs write at exit, and works out the built-in tools' findings."""

import json
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nvshim.support.errors import NvshimError

VERSION = 1
SPACES = ("global", "shared", "local", "constant", "param")
_RECORD = struct.Struct("<QQ6I")


@dataclass(frozen=True)
class Buffer:
    name: str
    device: int
    description: Any
    path: Path  # of the bytes
    fault: str | None = None  # the error with which a kernel had ended the context


@dataclass(frozen=True, order=True)
class Place:
    kernel: str
    file: str
    line: int


@dataclass
class Counts:
    executions: int = 0
    flops: int = 0
    bytes: Counter[str] = field(default_factory=Counter)

    @property
    def intensity(self) -> float | None:
        """Floating-point operations for each byte of global memory."""
        return self.flops / self.bytes["global"] if self.bytes["global"] else None

    def add(self, other: "Counts") -> None:
        self.executions += other.executions
        self.flops += other.flops
        self.bytes.update(other.bytes)


@dataclass(frozen=True)
class Finding:
    place: Place
    kind: str  # "NaN" or "Inf"
    events: int
    time: int  # the device's clock, in nanoseconds
    device: int
    block: tuple[int, ...]
    thread: tuple[int, ...]


def runs_in(folder: Path) -> list[Path]:
    """The folder if it holds one run's files, else the runs inside it, oldest first."""
    if not folder.is_dir():
        raise NvshimError(f"no results in {folder}: run a program that was built with a pass")
    if any(folder.glob("*.bin")):
        return [folder]
    runs = {path.parent for path in folder.glob("*/*.bin")}
    if not runs:
        raise NvshimError(f"no results in {folder}")
    return sorted(runs, key=lambda run: (run.stat().st_mtime_ns, run))


def read_buffers(run: Path) -> Iterator[Buffer]:
    for path in sorted(run.glob("*.*.json")):
        with damage_in(path):
            header = json.loads(path.read_bytes())
            check_version(header, path)
            name, device = str(header["name"]), int(header["device"])
            data = path.with_suffix(".bin")
            yield Buffer(name, device, header["description"], data, header.get("fault"))


def counts(buffers: Iterable[Buffer]) -> dict[Place, Counts]:
    """The figures of each line that ran, summed over units and devices."""
    totals: dict[Place, Counts] = {}
    for buffer in (buffer for buffer in buffers if buffer.name == "count"):
        with reading(buffer):
            counters = summed_shards(buffer)
            for row in buffer.description["lines"]:
                line = _line_counts(row, counters)
                if line.executions or line.flops or line.bytes.total():
                    totals.setdefault(_place(row), Counts()).add(line)
    return dict(sorted(totals.items()))


def summed_shards(buffer: Buffer) -> list[int]:
    words = memoryview(buffer.path.read_bytes()).cast("Q")
    stride = buffer.description["stride"] // 8
    if not words or len(words) % stride:
        raise ValueError("it has the wrong size")
    return [sum(words[index::stride]) for index in range(stride)]


def _line_counts(row: Any, counters: list[int]) -> Counts:
    def total(terms: list[list[int]]) -> int:
        return sum(counters[counter] * weight for counter, weight in terms)

    figures = {name: total(terms) for name, terms in row["figures"].items()}
    executions = sum(max(map(total, call), default=0) for call in row["executions"])
    return Counts(executions, figures.pop("flops", 0), Counter(figures))


def findings(buffers: Iterable[Buffer]) -> list[Finding]:
    """One for each line and kind, the earliest first."""
    found: dict[tuple[Place, str], Finding] = {}
    for buffer in (buffer for buffer in buffers if buffer.name == "fpcheck"):
        with reading(buffer):
            for finding in _findings(buffer):
                if other := found.get((finding.place, finding.kind)):
                    first = min(other, finding, key=lambda item: item.time)
                    finding = replace(first, events=other.events + finding.events)
                found[finding.place, finding.kind] = finding
    return sorted(found.values(), key=lambda finding: (finding.time, finding.place))


def _findings(buffer: Buffer) -> Iterator[Finding]:
    data = buffer.path.read_bytes()
    for number, row in enumerate(buffer.description["sites"]):
        for index, kind in enumerate(("Inf", "NaN"), 2 * number):
            events, time, *where = _RECORD.unpack_from(data, index * _RECORD.size)
            if events:
                block, thread = tuple(where[:3]), tuple(where[3:])
                yield Finding(_place(row), kind, events, time, buffer.device, block, thread)


def _place(row: Any) -> Place:
    return Place(str(row["kernel"]), str(row["file"]), int(row["line"]))


def check_version(record: Any, path: Path, latest: int = VERSION) -> None:
    if record["version"] not in range(1, latest + 1):
        raise NvshimError(f"{path} has version {record['version']}; this nvshim reads {latest}")


@contextmanager
def reading(buffer: Buffer, latest: int = VERSION) -> Iterator[None]:
    """One of a built-in tool."""
    with damage_in(buffer.path):
        check_version(buffer.description, buffer.path, latest)
        yield


@contextmanager
def damage_in(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        struct.error,
    ) as error:
        raise NvshimError(f"{path} is damaged: {error}") from error
