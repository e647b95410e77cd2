"""Starts `nvshim`, as `python -m nvshim` or by this file's path with nothing installed."""

import sys
from pathlib import Path

_ROOT = str(Path(__file__).resolve().parent.parent)
if _ROOT not in sys.path:
    sys.path.insert(0, _ROOT)

from nvshim.cli.main import main  # noqa: E402

main()
