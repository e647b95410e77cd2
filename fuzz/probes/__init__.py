"""Runs nvshim with some of its functions watched or undone. nvshim itself knows nothing of this."""

import os
import sys
from pathlib import Path

FIRED = "fuzz: fired: "  # starts a line with a transform and the kernels that it changed


def command(coverage: bool, undo: str | None) -> list[str]:
    """It takes nvcc's arguments, as bin/nvcc does."""
    folder = Path(__file__).resolve().parent
    own = folder.parents[1] / ".venv/bin/python"
    python = os.environ.get("NVSHIM_PYTHON") or (str(own) if own.exists() else sys.executable)
    options = ["--coverage"] * coverage + [f"--undo={undo}"] * bool(undo)
    return [python, "-P", str(folder / "entry.py"), *options, "nvcc"]
