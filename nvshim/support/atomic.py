"""Writing a file so that it is either whole or untouched."""

import os
from pathlib import Path

from nvshim.support.errors import NvshimError


def write_atomically(path: Path, data: bytes) -> None:
    """Replace the file that `path` names or links to, keeping its permissions if it exists."""
    try:
        if path.exists() and not path.is_file():  # such as /dev/null, which must stay a device
            path.write_bytes(data)
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise NvshimError(f"cannot write {path}: {error.strerror}") from error


def _replace(path: Path, data: bytes) -> None:
    temporary = path.with_name(f".nvshim-{os.urandom(8).hex()}")
    try:
        with temporary.open("xb") as file:
            file.write(data)
        if path.exists():
            temporary.chmod(path.stat().st_mode)
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
