"""Large tables reach the IR as strings of nvcc's bytes."""

import pytest

from nvshim.formats import ptx
from nvshim.ir.model import Module

NUMBERS = ", ".join(str(100_000 + i) for i in range(5000))
RECORDS = ", ".join(f"{{{i % 100}, {i}.5}}" for i in range(3000))
PROGRAM = f"""
struct Padded {{ char tag; double value; }};
__device__ const int fixed[] = {{{NUMBERS}}};
extern __device__ const int exported[6000] = {{{NUMBERS}}};
__constant__ float banked[] = {{{NUMBERS}}};
__device__ Padded records[] = {{{RECORDS}}};
__device__ struct {{ const int *first; int rest[5000]; }} linked = {{fixed, {{{NUMBERS}}}}};
extern "C" __global__ void folded(int *out) {{ *out = fixed[5] == 0 ? 1 : fixed[7]; }}
__global__ void indexed(double *out, int i) {{
  *out = fixed[i] + exported[i] + banked[i] + records[i].value + linked.rest[i];
}}
"""
PLAIN = ("fixed", "exported", "banked", "records")


@pytest.mark.parametrize("flags", [(), ("-rdc=true", "-G")], ids=["default", "relocatable-debug"])
def test_contents_are_nvccs_and_still_fold(flags, tmp_path, shim):
    (tmp_path / "t.cu").write_text(PROGRAM)
    shim("--nvshim-frontend=source", "--nvshim-dump-ir=ir", "-arch=sm_90", *flags, "-ptx", "t.cu")
    (dump,) = tmp_path.glob("ir/*/sm_90")
    ours, theirs = (ptx.parse(f.read_text()) for f in (tmp_path / "t.ptx", dump / "reference.ptx"))
    variables = Module.parse((dump / "00-frontend.ll").read_text()).globals
    tables = [name for name in theirs.variables if any(each in name for each in PLAIN)]
    assert len(tables) == len(PLAIN)
    for name in tables:
        assert ours.variables[name].data == theirs.variables[name].data is not None
        assert variables[name].initializer.startswith('c"')
    assert variables["linked"].references()
    assert flags or "100007" in ours.functions["folded"].text
