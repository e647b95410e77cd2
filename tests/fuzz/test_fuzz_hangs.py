"""The whole command, with a compiler whose child never ends."""

import fcntl
import json
import os
import signal
import subprocess
import sys

import pytest

# It spins on the file with k100. Its child holds a lock for as long as it lives.
COMPILER = """#!/bin/sh
for last; do case $last in *.cu) source=$last;; esac; done
if grep -q ' k100(' "$source" && [ "${0##*/}" = "$HANGS" ]; then
  flock "$0.lock" sh -c 'echo spinning >"$0.pipe"; sleep 1000' "$0"
fi
touch "$last"
"""


@pytest.fixture
def fuzzer(root, tmp_path):
    """Yields start(hangs, *options), and checks that the spinning child was ended."""
    for name in ("nvcc", "tested"):
        (tmp_path / name).write_text(COMPILER)
        (tmp_path / name).chmod(0o755)

    def start(hangs, *options):
        command = [sys.executable, "-m", "fuzz", "--build-only=sm_90", "--flavour=plain"]
        command += ["--first=98", "--kernels=5", "--jobs=1", f"--out={tmp_path}", *options]
        env = {**os.environ, "NVSHIM_NVCC": str(tmp_path / "nvcc"), "HANGS": hangs}
        command.append(f"--compiler={tmp_path}/tested")
        return subprocess.Popen(command, cwd=root, env=env, stdout=subprocess.PIPE, text=True)

    yield start
    (lock,) = tmp_path.glob("*.lock")
    with lock.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)


def verdicts(folder):
    return json.loads((folder / "summary.json").read_text())["verdicts"]


@pytest.mark.parametrize(
    ("hangs", "verdict", "status"),
    [("nvcc", "nvcc hangs on its file", 0), ("tested", "failed build", 1)],
)
def test_a_hang_costs_only_its_file(fuzzer, tmp_path, hangs, verdict, status):
    process = fuzzer(hangs, "--build-seconds=1")
    assert "k100 to k102" in process.communicate()[0]
    assert (process.returncode, verdicts(tmp_path)) == (status, {"built": 2, verdict: 3})


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGALRM], ids=["SIGTERM", "seconds"])
def test_a_stopped_run_reports_the_files_that_are_done(fuzzer, tmp_path, number):
    os.mkfifo(tmp_path / "nvcc.pipe")
    process = fuzzer("nvcc", "--build-seconds=1000")
    (tmp_path / "nvcc.pipe").read_text()
    process.send_signal(number)
    assert process.communicate()[0].startswith("2 kernels")
    assert (process.returncode, verdicts(tmp_path)) == (0, {"built": 2})
