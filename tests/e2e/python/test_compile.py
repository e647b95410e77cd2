"""`nvshim.compile`."""

import json
import os
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import nvshim
from nvshim.compiler import in_process
from nvshim.formats.cubin import Cubin
from nvshim.support import process

SOURCE = """\
#include "amount.h"
namespace { template <class T, int N> __global__ void fill(T *p) { *p = N; } }
__global__ void add(int *p) { atomicAdd(p, AMOUNT); }
__global__ void add(float *p) { int unused; *p += 1; }
extern "C" __global__ void plain() {}
"""
TINY = "__global__ void k(int *p) { *p = %d; }"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def compiles(monkeypatch):
    """The commands that have really compiled."""
    found, capture = [], process.capture

    def counting(command, *others, **options):
        found.extend([command] * ("-cubin" in command))
        return capture(command, *others, **options)

    monkeypatch.setattr(process, "capture", counting)
    return found


def test_a_result_and_when_it_is_remembered(compiles, capsys):
    Path("include").mkdir()
    Path("include/amount.h").write_text("#define AMOUNT 4242")
    Path("word.txt").write_text("first")
    name = "mine"

    def note(module):
        print(Path("word.txt").read_text())
        module.add_global(name, "i32", "7")

    def build():
        kernels = ["fill<float, 2 + 2>", "&plain"]
        return nvshim.compile(SOURCE, "sm_90", ["-O3", "-I", "include"], [note], kernels)

    result = build()
    assert list(result.kernels) == ["fill<float, 2 + 2>", "&plain", "add(int*)", "add(float*)"]
    assert set(result.kernels.values()) == {each.symbol for each in Cubin(result.cubin).kernels}
    assert "fillIfLi4E" in result.kernels["fill<float, 2 + 2>"]
    assert Path(result.cubin_file).read_bytes() == result.cubin
    assert "4242" in result.ptx and "mine" in result.ir and "51-note.ll" in result.stages
    assert {(each.transform, each.line) for each in result.remarks} >= {("candidate", 3)}
    assert result.messages.startswith('kernel.cu(4): warning #177-D: variable "unused"')
    assert capsys.readouterr() == ("first\n", result.messages)

    Path("include/amount.h").write_text("#define AMOUNT 4242")
    assert build().cubin == result.cubin and len(compiles) == 1
    assert capsys.readouterr().out == "first\n"
    Path("word.txt").write_text("other")
    assert build() and capsys.readouterr().out == "other\n"
    Path("include/amount.h").write_text("#define AMOUNT 4343")
    assert "4343" in build().ptx
    name = "changed"
    assert "changed" in build().ir and len(compiles) == 4


def test_a_file_and_a_header_that_comes_to_hide_another(tmp_path):
    for each in ("café 1", "far"):
        Path(each).mkdir()
    source = Path("café 1/k.cu")
    source.write_bytes(b'\xef\xbb\xbf#include "n.h" // \xe9\r\n' + TINY.replace("%d", "N").encode())
    for header, number in (("far/n.h", "4242"), ("café 1/n.h", "4343")):
        Path(header).write_text(f"#define N {number}")
        result = nvshim.compile(source, "sm_80", ["-Ifar"], kernels=["k"])
        assert number in result.ptx
    (kernel,) = result.explain()["kernels"]
    assert (kernel["file"], kernel["line"]) == (str(tmp_path / source), 2)


def test_threads_get_their_own_results_and_an_abort_ends_only_its_compile():
    def attempt(number):
        passes = [lambda module: os.abort()] * (number == 0)
        try:
            return nvshim.compile(TINY % number, "sm_90", passes=passes).ptx
        except nvshim.CompileError as error:
            return str(error)

    with ThreadPoolExecutor(4) as pool:
        aborted, *others = pool.map(attempt, (0, 4242, 4343, 4242))
    assert "SIGABRT" in aborted
    assert [re.findall("4242|4343", each) for each in others] == [["4242"], ["4343"], ["4242"]]


def holding(lock):
    return lambda module: lock


@pytest.mark.parametrize(
    "given, message",
    [
        ({"source": "\nint x = ;", "name": "mine.cu"}, r"^mine.cu\(2\): error: expected an expr"),
        ({"kernels": ["absent<1>"]}, r'kernels\[0\]\(1\): error: identifier "absent"'),
        ({"passes": [lambda module: 1 / 0]}, r"(?s)test_compile.py.*1 / 0.*ZeroDivisionError"),
        ({"passes": [holding(threading.Lock())]}, "cannot be sent .* '_thread.lock'"),
        ({"arch": "sm_1"}, "Unsupported gpu architecture"),
        ({"options": ["-arch=sm_80"]}, "give the architecture as `arch`"),
        ({"options": ["--no-vectorise"]}, "did you mean --no-vectorize"),
        ({"source": Path("absent.cu")}, "absent.cu: No such file"),
        ({"source": "kernels/k.cu"}, r"pass Path\('kernels/k.cu'\)"),
        ({"name": "../k.cu"}, "without a folder"),
    ],
)
def test_every_failure_is_a_compile_error(given, message):
    with pytest.raises(nvshim.CompileError, match=message):
        nvshim.compile(**{"source": TINY % 1, "arch": "sm_90", **given})


def test_buffers_come_from_the_runtime_even_for_a_remembered_result(monkeypatch, compiles):
    def collect(needs, folder):
        assert needs == started[0]
        (run := folder / "run").mkdir(parents=True)
        header = {"version": 1, "name": "total", "device": 0, "description": None}
        (run / "total.unit.0.0.json").write_text(json.dumps(header))
        (run / "total.unit.0.0.bin").write_bytes(b"12345678")
        return run

    started = []
    monkeypatch.setattr(in_process, "start", started.append)
    monkeypatch.setattr(in_process, "collect", collect)
    passes = [lambda module: module.result_buffer("total", 8)]
    *_, result = (nvshim.compile(TINY % 1, "sm_90", passes=passes) for _ in range(2))
    assert (len(compiles), len(started)) == (1, 2)
    assert result.buffers() == {"total": b"12345678"}
    assert "total" in result.report("kept") and Path("kept/run").is_dir()
    monkeypatch.setattr(in_process, "collect", lambda needs, folder: folder)
    with pytest.raises(nvshim.CompileError, match="no kernel of this result has run"):
        result.report()


def test_the_ir_is_that_after_a_final_pass():
    @nvshim.device_pass(at="final")
    def change(module):
        module.kernels[0].accesses()[0].set_operand(0, 777)

    assert "store i32 777" in nvshim.compile(TINY % 1, "sm_90", passes=[change]).ir


def test_a_scripts_pass_runs_in_a_build_that_it_starts(root, run):
    Path("k.cu").write_text(TINY % 1)
    script = """if True:
        import os, nvshim
        WORD = "seen"
        @nvshim.device_pass(at="frontend")
        def look(module):
            print(WORD, module.kernels[0].name)
        os.system(" ".join([nvshim.NVCC, *nvshim.pass_options([look]), "-ptx k.cu"]))
    """
    assert (
        run(sys.executable, "-c", script, env={"PYTHONPATH": str(root)}).stdout == "seen k(int*)\n"
    )


def test_the_manual_shows_the_examples_that_are_tested(root):
    manual = (root / "docs/python.md").read_text()
    examples = sorted((root / "fixtures/python").glob("*.py"))
    assert len(examples) == 3 and all(each.read_text() in manual for each in examples)
