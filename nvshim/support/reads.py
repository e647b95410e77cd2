"""What a compile reads beside the program's own source: passes, hooks, edits, and what they use.

Every process of the compile adds to one log. An entry is the absolute path of a file or a folder,
which may be missing, or else the name of an environment variable.
"""

import os
from pathlib import Path

_log: Path | None = None


def start(log: Path) -> None:
    global _log
    _log = log


def record(*entries: Path | str) -> None:
    names = (each.absolute() if isinstance(each, Path) else each for each in entries)
    if _log and entries:
        with _log.open("ab", buffering=0) as file:
            file.write(b"".join(os.fsencode(name) + b"\0" for name in names))


def recorded() -> list[str]:
    return listed_in(_log) if _log else []


def listed_in(log: Path) -> list[str]:
    data = log.read_bytes() if log.exists() else b""
    return sorted({os.fsdecode(each) for each in data.split(b"\0") if each})


def existing_files() -> list[Path]:
    """Those that a make rule can name."""
    return [path for path in map(Path, recorded()) if path.is_absolute() and path.exists()]
