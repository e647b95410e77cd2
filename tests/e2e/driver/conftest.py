"""The compiler launchers, each with its own store."""

import shutil
import socket

import pytest


@pytest.fixture
def ccache(tmp_path):
    program = shutil.which("ccache") or pytest.skip("ccache is not installed")
    return program, {"CCACHE_DIR": str(tmp_path / "ccache")}


@pytest.fixture
def sccache(run, tmp_path):
    program = shutil.which("sccache") or pytest.skip("sccache is not installed")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    env = {"SCCACHE_DIR": str(tmp_path / "sccache"), "SCCACHE_SERVER_PORT": str(port)}
    run(program, "--start-server", env=env)
    yield program, env
    run(program, "--stop-server", env=env)
