"""The low bits of a float are stored as they are, and not as the float's integer value."""

import os
from pathlib import Path

import pytest


@pytest.mark.parametrize("frontend", ["source", "ptx"])
def test_low_bits_of_floats(frontend, root, shim, run, cuda_tool, on_gpu, tmp_path):
    shim("-arch=sm_90", "-dc", f"--nvshim-frontend={frontend}", root / "fixtures/low_bits.cu")
    path = f"{Path(cuda_tool('nvdisasm')).parent}:{os.environ['PATH']}"
    code = run(cuda_tool("cuobjdump"), "-sass", tmp_path / "low_bits.o", env={"PATH": path}).stdout
    assert "STG.E.U8" in code
    assert "F2I" not in code
    shim("-arch=sm_90", "low_bits.o")
    assert on_gpu("./a.out").stdout == "ok\n"
