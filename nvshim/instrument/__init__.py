"""Users' passes and hooks, their public API, and the built-in tools."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
RUNTIME = PACKAGE / "instrument/runtime"
