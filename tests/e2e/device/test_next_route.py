"""Under frontend=auto, a failure of nvshim's own takes the next route with a one-line note."""

import json
import sys

import pytest

# nvshim with a fault in the pipeline that only IR from source goes through.
BROKEN = """
import os, sys
from nvshim.cli.main import main
from nvshim.ir import llvm
from nvshim.backend import target

def abort():
    os.write(2, b"LLVM ERROR: Cannot select: t1\\n  t0: i32\\n")
    os.abort()

target.run_standard = lambda *_: {fault}
main()
"""


@pytest.fixture
def broken(run, root, tmp_path):
    def build(fault, *flags, inputs=("-ptx", root / "fixtures/saxpy.cu")):
        (tmp_path / "broken.py").write_text(BROKEN.format(fault=fault))
        words = ("nvcc", *inputs, "--nvshim-dump-ir=ir", *flags)
        return run(sys.executable, "broken.py", *words, cwd=tmp_path, check=False)

    return build


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("abort()", "stopped with SIGABRT: LLVM ERROR: Cannot select: t1"),
        ("{}['gone']", "internal error: KeyError: 'gone'"),
        ("llvm.parse('nonsense')", "internal error: invalid LLVM IR"),
    ],
)
@pytest.mark.thorough(every=2)
def test_the_unit_is_lifted(broken, tmp_path, fault, cause):
    result = broken(fault)
    (note,) = result.stderr.splitlines()
    assert result.returncode == 0 and "uses IR lifted from nvcc's PTX" in note and cause in note
    assert ".entry" in (tmp_path / "saxpy.ptx").read_text()
    (record,) = tmp_path.glob("ir/*/*/unit.json")
    assert json.loads(record.read_text())["frontend"] == "ptx"


def test_a_link_time_build_goes_to_nvidias_optimiser(broken, shim, root):
    shim("-arch=sm_90", "-dlto", "-dc", root / "fixtures/saxpy.cu", "-o", "a.o")
    result = broken("abort()", inputs=("-arch=sm_90", "-dlto", "-dlink", "a.o"))
    assert result.returncode == 0 and "uses NVIDIA's link-time optimiser: " in result.stderr


def test_a_pinned_front_end_fails(broken, tmp_path):
    result = broken("llvm.parse('nonsense')", "--nvshim-frontend=source")
    assert result.returncode and "invalid LLVM IR" in result.stderr
    assert not (tmp_path / "saxpy.ptx").exists()
