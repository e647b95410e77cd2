"""The one module that starts processes."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from nvshim.errors import NvshimError


def capture(
    command: Sequence[str | Path], stdin: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    """Run a tool to its end, keeping its output. The caller judges the exit status."""
    try:
        return subprocess.run(command, input=stdin, capture_output=True, check=False)
    except OSError as error:
        raise NvshimError(f"cannot run {command[0]}: {error.strerror}") from error
