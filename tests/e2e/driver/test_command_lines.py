"""Command lines that broke other tools around nvcc."""

import os
import re
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[3] / "fixtures/command-lines"


def lines(name):
    return [line for line in (FOLDER / name).read_text().splitlines() if line[:1] not in ("", "#")]


@pytest.fixture
def shell(run, tmp_path):
    """Runs a line among the files of setup.sh, with this program as `nvcc`."""
    run("sh", FOLDER / "setup.sh", cwd=tmp_path)

    def run_line(program, line):
        env = {"NVCC": os.fspath(program), "NVSHIM_FRONTEND": "source", "NVSHIM_DUMP_IR": "ir"}
        script = f'nvcc() {{ "$NVCC" "$@"; }}; {line}'
        return run("bash", "-c", script, cwd=tmp_path, env=env, check=False)

    return run_line


@pytest.mark.parametrize("line", lines("accepted.sh"))
@pytest.mark.thorough(every=2)
def test_accepted(line, shell, root, tmp_path):
    result = shell(root / "bin/nvcc", line)
    assert result.returncode == 0, result.stderr
    assert "nvshim" not in result.stderr
    assert list(tmp_path.rglob("*.o")) and list(tmp_path.glob("ir/*/*/unit.json"))


@pytest.mark.parametrize("line", lines("rejected.sh"))
def test_rejected(line, shell, root, real_nvcc):
    def outcome(program):
        result = shell(program, line)
        return result.returncode, re.sub(r"'[^']*tmpxft_[^']*'", "TEMPORARY", result.stderr)

    assert outcome(root / "bin/nvcc") == outcome(real_nvcc) != (0, "")
