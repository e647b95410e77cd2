"""The tables of findings in a folder of results, or in a command's JSON."""

import json
from pathlib import Path

from nvshim.instrument import tables as of_tools
from nvshim.replay import tables as of_replay
from nvshim.support.errors import NvshimError
from nvshim.support.table import Table


def tables(path: Path) -> list[Table]:
    """Of a folder's latest run."""
    try:
        is_report = path.is_dir() or "count" in json.loads(path.read_bytes())
    except (TypeError, ValueError, RecursionError) as error:
        raise NvshimError(f"{path} is not the JSON of `report`, `check` or `tune`") from error
    return of_tools.of_path(path) if is_report else of_replay.of_path(path)
