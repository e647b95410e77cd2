"""Every device-wide algorithm of CUB and Thrust, against the host. Each file takes minutes."""

from pathlib import Path

import pytest

PROGRAMS = sorted((Path(__file__).parents[2] / "fixtures/libraries").glob("*.cu"))


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_library_program_prints_ok(program, shim, on_gpu):
    on_gpu("true")  # skips before the build
    shim("-arch=sm_90", program, "-o", "program", "--nvshim-frontend=source")
    assert on_gpu("./program").stdout == "ok\n"
