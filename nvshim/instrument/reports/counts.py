"""The findings of count and fpcheck."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from nvshim.instrument import results
from nvshim.instrument.results import SPACES, Buffer, Counts, Place


def by_kernel(counts: Mapping[Place, Counts]) -> dict[str, dict[Place, Counts]]:
    found: dict[str, dict[Place, Counts]] = {}
    for place, line in counts.items():
        found.setdefault(place.kernel, {})[place] = line
    return found


def total(lines: Mapping[Place, Counts]) -> Counts:
    summed = Counts()
    for line in lines.values():
        summed.add(line)
    return summed


def kernels(buffers: Sequence[Buffer]) -> list[dict[str, Any]]:
    def figures(line: Counts) -> dict[str, object]:
        moved = {space: line.bytes[space] for space in SPACES}
        return {"flops": line.flops, "bytes": moved, "intensity": line.intensity}

    def row(place: Place, line: Counts) -> dict[str, object]:
        where = {"file": place.file, "line": place.line}
        return {**where, "executions": line.executions, **figures(line)}

    return [
        {"kernel": kernel, **figures(total(lines)), "lines": [row(*i) for i in lines.items()]}
        for kernel, lines in by_kernel(results.counts(buffers)).items()
    ]


def special_values(buffers: Sequence[Buffer]) -> list[dict[str, Any]]:
    return [
        asdict(finding.place) | {k: v for k, v in vars(finding).items() if k != "place"}
        for finding in results.findings(buffers)
    ]
