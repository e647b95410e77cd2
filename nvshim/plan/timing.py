"""The table of `--time`, in nvcc's columns."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from nvshim.plan.step import Kind, Step

_HEADING = (
    "source file name , phase name , phase input files , phase output file , arch , tool, "
    "metric , unit\n"
)


def append_times(table: str, times: Sequence[tuple[Step, float]]) -> None:
    rows = "".join(_row(step, seconds) for step, seconds in times if step.kind is not Kind.REMOVE)
    if table == "-":
        sys.stdout.buffer.write(os.fsencode(_HEADING + rows))
        return
    with Path(table).open("ab") as file:
        file.write(os.fsencode(rows if file.tell() else _HEADING + rows))


def _row(step: Step, seconds: float) -> str:
    phase = step.kind.value
    if step.kind in (Kind.PREPROCESS, Kind.HOST):
        phase = f"{step.command.program} ({phase})"
    elif step.kind is Kind.OTHER:
        phase = step.command.program
    inputs = "" if step.kind is Kind.NVLINK else " ".join(step.inputs)
    tool = "nvcc" if step.command.words else "nvshim"
    cells = (step.source, phase, inputs, "".join(step.outputs[:1]), step.arch, tool)
    return " , ".join((*cells, f"{seconds * 1000:.4f}", "ms")) + "\n"
