"""Each transform's file of FileCheck tests, and what its docstring must say."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from nvshim.pipeline import catalogue

HERE = Path(__file__).parent
ENTRIES = catalogue.entries()
FILES = sorted(HERE.glob("*.ll"))


def _transform_of(path):
    """A case that depends on the whole module has a file of its own, NAME.CASE.ll."""
    return path.name.partition(".")[0]


@pytest.fixture(scope="module")
def failures(root):
    path = os.pathsep.join(filter(None, (str(root), os.environ.get("PYTHONPATH"))))
    command, env = [sys.executable, HERE / "run_lines.py"], {**os.environ, "PYTHONPATH": path}
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(command, env=env, text=True, **pipes) as runner:

        def ask(path):
            print(path, file=runner.stdin, flush=True)
            return json.loads(runner.stdout.readline())

        yield ask


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_run_lines(path, failures):
    assert f"; RUN: nvshim opt --transform={_transform_of(path)} " in path.read_text()
    if found := failures(path):
        pytest.fail("\n".join(found), pytrace=False)


def test_a_check_that_does_not_hold_fails(failures, tmp_path):
    (path := tmp_path / "wrong.ll").write_text("; RUN: nvshim opt %s | filecheck %s\n; CHECK: fdiv")
    (failure,) = failures(path)
    assert "Couldn't match" in failure


def test_every_transform_has_a_file():
    """The others only run LLVM's passes, or the user's."""
    own = {name for name in ENTRIES if not name.startswith("llvm-")} - {"final-passes"}
    assert own == set(map(_transform_of, FILES))


@pytest.mark.parametrize("name", ENTRIES)
def test_a_transform_says_what_it_does_and_why_it_may(name):
    step, description = ENTRIES[name].step, ENTRIES[name].description
    assert step.summary[0].isupper()
    assert step.summary.endswith(".")
    assert description.partition("\n")[0] == step.summary
    if not step.required:
        assert "  =>  " in description
        assert "\n\nLegal because " in description
