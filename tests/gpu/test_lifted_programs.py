"""Whole programs through `frontend=ptx`. test_cases.py takes fixtures/cases that way too."""

import json
from pathlib import Path

import pytest
from ptx_route import STRUCTURES

CASES = Path(__file__).parents[2] / "fixtures/cases"


@pytest.mark.parametrize("option", ["-G", "-lineinfo", "-rdc=true", "-dlto"])
@pytest.mark.thorough(every=4)
def test_calls_work_under(option, shim, on_gpu):
    shim("-arch=sm_90", option, CASES / "device-libc.cu", "-o", "case", "--nvshim-frontend=ptx")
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
