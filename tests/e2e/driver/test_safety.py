"""Failures, interrupts, odd files and concurrency leave nothing wrong behind."""

import json
import os
import re
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest

KERNEL = "namespace { __global__ void k(int *p) { *p = 1; } }\nvoid f() { k<<<1, 1>>>(0); }\n"


@pytest.fixture(autouse=True)
def temporary(tmp_path, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("NVSHIM_FRONTEND", "source")
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-Wno-deprecated-gpu-targets")
    (tmp_path / "a.cu").write_text(KERNEL)
    return folder


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def processes_using(temporary):
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        try:
            if f"TMPDIR={temporary}".encode() in environment.read_bytes():
                found.append(environment.parent.name)
        except OSError:
            continue
    return found


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process_and_no_file(number, root, tmp_path, temporary):
    (tmp_path / "a.o").write_text("old")
    stubborn = "--nvshim-pass-command=sh -c 'trap \"\" TERM; touch started; sleep 500'"
    compile_ = subprocess.Popen(
        [root / "bin/nvcc", "-c", "a.cu", stubborn],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    eventually((tmp_path / "started").exists)
    (scratch,) = temporary.iterdir()
    assert stat.S_IMODE(scratch.stat().st_mode) == 0o700
    compile_.send_signal(number)
    message = compile_.communicate()[1]

    assert compile_.returncode == -number
    assert message == (
        "" if number == signal.SIGKILL else f"nvshim: error: stopped by {number.name}\n"
    )
    eventually(lambda: not processes_using(temporary))
    assert names(temporary) == []
    assert names(tmp_path) == ["a.cu", "a.o", "started"]
    assert (tmp_path / "a.o").read_text() == "old"


def test_a_killed_tool_is_named_and_its_output_removed(shim, tmp_path, temporary):
    compiler = tmp_path / "g++"
    compiler.write_text(
        '#!/bin/sh\ncase "$*" in *cudafe1.cpp*) echo half > a.o; kill -KILL $$;; esac\n'
        'exec g++ "$@"\n'
    )
    compiler.chmod(0o755)
    result = shim("-c", "a.cu", "-ccbin", compiler, "-Xcompiler=-flto", check=False)
    assert (result.returncode, result.stderr) == (137, "nvshim: error: g++ was killed by SIGKILL\n")
    assert (names(tmp_path), names(temporary)) == (["a.cu", "g++"], [])


@pytest.mark.parametrize(
    ("output", "cause"), [("/dev/full", "No space left"), ("/proc/a.o", "No such file")]
)
def test_an_output_that_cannot_be_written(output, cause, shim, temporary):
    result = shim("-c", "a.cu", "-o", output, check=False)
    assert result.returncode == 1
    assert re.fullmatch(f"nvshim: error: cannot write {output}: {cause}.*\n", result.stderr)
    assert names(temporary) == []


def test_a_failed_link_keeps_a_file_that_it_did_not_touch(shim, tmp_path):
    (tmp_path / "b.o").write_text("precious")
    assert shim("a.cu", "-Xlinker", "--no-such-option", "-o", "b.o", check=False).returncode
    assert (tmp_path / "b.o").read_text() == "precious"


def test_an_abort_in_llvm_gives_one_message_and_keeps_a_reproducer(shim, tmp_path, temporary):
    (tmp_path / "breaks.py").write_text(
        "import os, llvmlite.binding, nvshim\ndef abort(*_):\n"
        "    os.write(2, b'LLVM ERROR: Cannot select: t1\\n  t0: i32\\n'); os.abort()\n"
        "@nvshim.device_pass(at='optimized')\ndef break_llvm(module):\n"
        "    llvmlite.binding.TargetMachine.emit_assembly = abort\n"
    )
    result = shim("-c", "a.cu", "--nvshim-pass=breaks.py", check=False)
    (kept,) = temporary.iterdir()
    cause, way_on, files = result.stderr.splitlines()
    assert cause.startswith("nvshim: error: internal error on a.cu")
    assert cause.endswith("LLVM ERROR: Cannot select: t1")
    assert "frontend=nvcc" in way_on and str(kept) in files
    assert "nvcc -c a.cu" in (kept / "report.txt").read_text()
    assert list(kept.glob("*.gpu")) and not (tmp_path / "a.o").exists()


def test_the_same_bytes_whatever_the_temporary_folder_or_threads(shim, tmp_path):
    command = ["-dc", "a.cu", *(f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in (80, 90))]
    shim(*command, "--threads=1")
    first = (tmp_path / "a.o").read_bytes()
    (tmp_path / "else where").mkdir()
    shim(*command, "--threads=2", env={"TMPDIR": str(tmp_path / "else where")})
    assert (tmp_path / "a.o").read_bytes() == first


def test_odd_paths_and_encodings(shim, nvcc, run, cuda_tool, tmp_path):
    folder = tmp_path / "it's $5 café"
    (folder / "in $x").mkdir(parents=True)
    (folder / "in $x/h.h").write_bytes(b'// caf\xe9\r\n#define TEXT "\xc3\xa9"\r\n')
    text = b'\xef\xbb\xbf#include <cstdio>\r\n#include "h.h"\r\n'
    text += b"__global__ void k() { printf(TEXT); } // \xff\r\n"
    (folder / "l'été à.cu").write_bytes(text)
    command = ["-c", "l'été à.cu", "-I", "in $x", "-MD", "-lineinfo", "-o", "é 'o'.o"]
    nvcc(*command, cwd=folder)
    rule = (folder / "é 'o'.d").read_bytes()
    shim(*command, "--nvshim-dump-ir=i r$", cwd=folder)
    assert (folder / "é 'o'.d").read_bytes() == rule
    assert "195, 169" in run(cuda_tool("cuobjdump"), "-ptx", folder / "é 'o'.o").stdout
    (record,) = folder.glob("i r$/*/*/unit.json")
    assert json.loads(record.read_text())["source"] == str(folder / "l'été à.cu")


def test_compiles_at_once_share_a_dump_and_a_cache(root, tmp_path, temporary):
    """Set NVSHIM_TEST_CROWD=50 on a larger machine."""
    count = int(os.environ.get("NVSHIM_TEST_CROWD", "4"))
    shared = ["--nvshim-dump-ir=ir", "--nvshim-cache=cache"]
    commands = [
        [root / "bin/nvcc", "-c", "a.cu", "-o", f"{n % 2}.o", *shared] for n in range(count)
    ]
    compiles = [subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE) for line in commands]
    assert [(run.communicate()[1], run.returncode) for run in compiles] == [(b"", 0)] * count
    records = [json.loads(path.read_text()) for path in tmp_path.glob("ir/*/*/unit.json")]
    assert [record["frontend"] for record in records] == ["source"] * 2
    assert not list(tmp_path.rglob(".*")) and names(temporary) == []
    built = (tmp_path / "0.o").read_bytes()
    subprocess.run(commands[0], cwd=tmp_path, check=True)
    assert (tmp_path / "0.o").read_bytes() == built


def test_ptx_may_go_to_the_standard_output_by_its_path(run, root, tmp_path):
    line = 'timeout 60 "$0" -ptx a.cu -o /dev/fd/1 > a.ptx'
    run("sh", "-c", line, root / "bin/nvcc", cwd=tmp_path)
    assert (tmp_path / "a.ptx").read_text().count(".entry") == 1
