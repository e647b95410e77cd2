"""Whole programs through `frontend=ptx`."""

import json
import shlex
from pathlib import Path

import pytest
from ptx_route import STRUCTURES

CASES = Path(__file__).parents[2] / "fixtures/cases"


def build(shim, name, *options):
    case = CASES / f"{name}.cu"
    flags = shlex.split(case.read_text().splitlines()[0].removeprefix("// flags:"))
    arch = [] if any("arch" in flag for flag in flags) else ["-arch=sm_90"]
    shim(*arch, *flags, *options, case, "-o", "case", "--nvshim-frontend=ptx")


@pytest.mark.parametrize("name", sorted(case.stem for case in CASES.glob("*.cu")))
def test_case_prints_ok(name, shim, on_gpu, has_gpu):
    # The host's half is the same for each front end, and test_cases.py has built it.
    build(shim, name, *([] if has_gpu else ["-cubin"]))
    assert on_gpu("./case").stdout == "ok\n"


@pytest.mark.parametrize("option", ["-G", "-lineinfo", "-rdc=true", "-dlto"])
def test_calls_work_under(option, shim, on_gpu):
    build(shim, "device-libc", option)
    assert on_gpu("./case").stdout == "ok\n"


def test_a_ptx_input_is_lifted_for_a_dump(shim, tmp_path):
    (tmp_path / "in.ptx").write_text(STRUCTURES)
    shim("-arch=sm_90", "-cubin", "in.ptx", "--nvshim-dump-ir=ir")
    (record,) = tmp_path.glob("ir/*/*/unit.json")
    assert json.loads(record.read_text())["frontend"] == "ptx"
    assert "define ptx_kernel void @k0(" in record.with_name("00-frontend.ll").read_text()


def test_a_malformed_input_is_named_with_its_line(shim, tmp_path):
    (tmp_path / "in.ptx").write_text(STRUCTURES.replace("add.u32 a, a, a;", "add.u32 a, a, z;"))
    result = shim("-arch=sm_90", "-cubin", "in.ptx", "--nvshim-dump-ir=ir", check=False)
    assert result.returncode != 0
    assert "in.ptx:28: z is not declared" in result.stderr
