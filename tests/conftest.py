"""Fixtures shared by every test."""

import os
import re
import shutil
import subprocess
from collections import Counter
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest
import warm_start

ROOT = Path(__file__).resolve().parent.parent
_READ_AT_START = re.compile("PYTHON|NVSHIM_PYTHON|XDG_|HOME|LANG|LC_")
_CAUGHT_FAULT = re.compile(r"^nvshim: note: .*(internal error|compiler stopped with)", re.MULTILINE)


def _may_start_warm(program, env, stdin):
    """The driver's tests, and those that change how Python starts, use the real launchers."""
    is_drivers = os.environ.get("PYTEST_CURRENT_TEST", "").startswith("tests/e2e/driver")
    is_special = stdin is not None or any(map(_READ_AT_START.match, env))
    return program in (ROOT / "bin/nvcc", ROOT / "bin/nvshim") and not (is_drivers or is_special)


def _run(*command, cwd=None, env=None, check=True, stdin=None):
    words = [str(word) for word in command]
    how = {"cwd": cwd, "env": {**os.environ, **(env or {})}, "timeout": 900}
    if _may_start_warm(command[0], env or {}, stdin):
        result = warm_start.run(words, **how)
    else:
        result = subprocess.run(
            words, input=stdin, capture_output=True, text=True, errors="replace", **how
        )
    if check:
        # In a test, no fault of nvshim's own may hide behind the next route.
        assert not _CAUGHT_FAULT.search(result.stderr), result.stderr
        assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result


@cache
def _has_gpu():
    tool = shutil.which("nvidia-smi")
    return bool(tool) and "GPU" in _run(tool, "-L", check=False).stdout


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def run():
    """run(*command, cwd=, env=, check=True, stdin=) -> CompletedProcess with text output."""
    return _run


@pytest.fixture(scope="session")
def real_nvcc():
    """The nvcc that nvshim drives. NVSHIM_NVCC chooses another toolkit for the whole suite."""
    from nvshim.toolkit.locate import find_nvcc

    return find_nvcc((os.environ.get("NVSHIM_NVCC") and Path(os.environ["NVSHIM_NVCC"])) or None)


@pytest.fixture
def nvcc(real_nvcc, tmp_path):
    """Runs NVIDIA's nvcc in tmp_path."""
    return lambda *arguments, **options: _run(real_nvcc, *arguments, **{"cwd": tmp_path, **options})


@pytest.fixture
def shim(tmp_path):
    """Runs bin/nvcc in tmp_path. Settings are spelt --nvshim-frontend=source."""
    program = ROOT / "bin/nvcc"
    return lambda *arguments, **options: _run(program, *arguments, **{"cwd": tmp_path, **options})


@pytest.fixture
def nvshim(tmp_path):
    """Runs bin/nvshim in tmp_path."""
    program = ROOT / "bin/nvshim"
    return lambda *arguments, **options: _run(program, *arguments, **{"cwd": tmp_path, **options})


@pytest.fixture(scope="session")
def has_gpu():
    return _has_gpu()


@pytest.fixture
def on_gpu(tmp_path):
    """Runs a command that needs a GPU, or skips the rest of the test. Build first."""

    def run_or_skip(*command, **options):
        if not _has_gpu():
            pytest.skip("built, but there is no GPU to run it on")
        return _run(*command, **{"cwd": tmp_path, **options})

    return run_or_skip


@pytest.fixture(scope="session")
def runnable():
    """Flags for a program that `on_gpu` will run. Without a GPU, they leave out its host half.

    That half is nvcc's own work, and costs more than the device's. tests/e2e builds it in each way.
    """
    return () if _has_gpu() else ("-cubin",)


@pytest.fixture
def nvccs_output(nvcc, on_gpu):
    """Builds a program with NVIDIA's nvcc and runs it, or skips the rest of the test at once."""

    def build_and_run(*arguments):
        on_gpu("true")
        nvcc(*arguments, "-o", "reference")
        return on_gpu("./reference")

    return build_and_run


@pytest.fixture(scope="session")
def cuda_tool():
    """cuda_tool("cuobjdump") -> its path, from NVIDIA's wheels or else the PATH."""

    def find(name):
        wheels = find_spec("nvidia")
        for folder in wheels.submodule_search_locations if wheels else ():
            for path in Path(folder).glob(f"cu*/bin/{name}"):
                return path
        return shutil.which(name) or pytest.skip(f"{name} is not installed")

    return find


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="also the tests marked `thorough`")


def pytest_collection_modifyitems(config, items):
    is_thorough, seen = config.getoption("thorough") or _has_gpu(), Counter()
    for item in items:
        if "on_gpu" in item.fixturenames:
            item.add_marker("gpu")
        if (mark := item.get_closest_marker("thorough")) and not is_thorough:
            every = mark.kwargs.get("every")
            if not every or seen[item.function] % every:
                item.add_marker(pytest.mark.skip("runs with --thorough, or with a GPU"))
            seen[item.function] += 1


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: builds everywhere, and runs only on a GPU")
    config.addinivalue_line(
        "markers", "thorough(every=N): slow; by default, every Nth case or none"
    )
