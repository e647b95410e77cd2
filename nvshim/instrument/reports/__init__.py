"""What the built-in tools found, as the JSON of `nvshim report`. Text and tables follow from it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nvshim.instrument import results
from nvshim.instrument.reports import counts, memcheck, memprofile, racecheck

OWN_BUFFERS = ("count", "fpcheck", "memprofile", "racecheck", *memcheck.BUFFERS)


def of_runs(runs: Sequence[Path]) -> tuple[dict[str, Any], list[results.Buffer]]:
    """With the buffers that it was made from."""
    buffers = [buffer for run in runs for buffer in results.read_buffers(run)]
    return {
        "version": results.VERSION,
        "runs": list(map(str, runs)),
        "count": counts.kernels(buffers),
        "fpcheck": counts.special_values(buffers),
        "memcheck": memcheck.errors(buffers),
        "racecheck": racecheck.races(buffers),
        "memprofile": memprofile.lines(buffers),
        "unchecked": [
            *memcheck.unchecked(buffers),
            *racecheck.unchecked(buffers),
            *memprofile.unchecked(buffers),
        ],
        "faults": sorted({each.fault for each in buffers if each.fault}),
        "buffers": [{"name": b.name, "device": b.device, "path": str(b.path)} for b in buffers],
    }, buffers
