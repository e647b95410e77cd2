"""ccache, with a store of its own."""

import shutil

import pytest


@pytest.fixture
def ccache(tmp_path):
    program = shutil.which("ccache") or pytest.skip("ccache is not installed")
    return program, {"CCACHE_DIR": str(tmp_path / "ccache")}
