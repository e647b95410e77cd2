"""Both kinds of sccache: before 0.9 it runs nvcc whole, and from 0.9 the printed plan."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from nvshim.driver.launchers import is_replaying
from nvshim.support import process


@contextmanager
def running(replaying, folder):
    """The program, and the variables that lead it to a server of its own."""
    found = process.which("sccache", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    program = next((each for each in found if is_replaying(each) == replaying), None)
    if program is None:
        pytest.skip(f"no sccache {'from' if replaying else 'before'} 0.9 is installed")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    env = {"SCCACHE_DIR": str(folder / "sccache"), "SCCACHE_SERVER_PORT": str(port)}
    env["SCCACHE_CONF"] = str(folder / "none.toml")
    how = {"env": os.environ | env, "check": True, "capture_output": True}
    subprocess.run([program, "--start-server"], **how)
    try:
        yield program, env
    finally:
        subprocess.run([program, "--stop-server"], **how)
