"""Callbacks, input buffers, streams, and results after a fault."""

import json
import shutil
import struct

import pytest

from nvshim.instrument import results

pytestmark = pytest.mark.gpu

EVENTS = """\
+1024 of kind 0
+20 of kind 1
+30 of kind 2
+40 of kind 3
-40
-30
-20
_Z6numberPfcb<<<4, 64, 16>>> 3 0
"""
STORED = {(6, 3.0 * each) for each in range(1, 256)}  # lines, and values above 0


@pytest.fixture(scope="module")
def examples(root):
    return root / "fixtures/passes"


def stream_of(device):
    """Its records, and the number that were dropped."""
    run = results.runs_in(device.folder / "nvshim-results")[-1]
    (path,) = run.glob("large.*.bin")
    dropped = json.loads(path.with_suffix(".json").read_text())["dropped"]
    return list(struct.iter_unpack("<Qd", path.read_bytes())), dropped


def test_events_arrive_and_results_outlive_a_fault_or_a_reset(device, examples):
    passes = f"--pass={examples}/large.py:room=8", "--pass=count"
    program = device.build(*passes, f"--link-host={examples}/events_host.c", examples / "events.cu")
    endings = {"exit": "", "trap": "_Z6numberPfcb<<<1, 1, 0>>> 0 1\n", "reset": "-1024\n"}
    for ending, last in endings.items():
        assert device.run(program, ending).stdout == EVENTS + last
        report, (records, dropped) = device.report(), stream_of(device)
        assert (sorted(records), dropped) == (sorted(STORED), 0)
        assert report["count"][0]["bytes"]["global"] == 1024
        assert len(report["faults"]) == (ending == "trap")


def test_a_full_stream_counts_what_it_drops(device, examples):
    program = device.build(f"--pass={examples}/large.py:room=8,full=drop", examples / "events.cu")
    warning = device.run(program).stderr
    records, dropped = stream_of(device)
    assert warning == f"nvshim: warning: the stream large dropped {dropped} records\n"
    assert len(STORED.intersection(records)) == len(records) == 255 - dropped >= 8


@pytest.mark.skipif(not shutil.which("cmake"), reason="cmake is not installed")
def test_host_code_feeds_a_pass_and_takes_its_records_in_a_cmake_build(device, examples):
    """CMake's probes are built with the pass and the host code too."""
    (device.folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(events CUDA)\n"
        f'add_executable(events "{examples}/events.cu")\n'
    )
    configure = "cmake -B build -DCMAKE_CUDA_ARCHITECTURES=90"
    if not device.is_real:
        configure += " -DCMAKE_CUDA_RUNTIME_LIBRARY=Shared -DCMAKE_CUDA_FLAGS=-no-compress"
    settings = f"--pass={examples}/large.py", f"--link-host={examples}/large_host.cpp"
    device.nvshim("run", *settings, "--", "sh", "-c", f"{configure} && cmake --build build")
    assert device.run("build/events", LIMIT="700").stdout == "22 large values, up to 765\n"
