"""The self-checking programs of fixtures/cases, each through a pinned front end.

With a GPU, each is then built with default settings, and by nvcc.
"""

import shlex
from pathlib import Path

import pytest

CASES = sorted((Path(__file__).parents[2] / "fixtures/cases").glob("*.cu"))

# The programs that `source` must refuse, and a part of the reason that it gives.
REFUSED = {
    "grid-constant-predicate": "__grid_constant__",
    "int128-float-conversion": "128-bit",
    "nan-constant-bits": "sign or payload",
    "packed-with-non-pod-member": "packed class",
    "parameter-named-like-builtin": "hides another",
    "parameter-shadows-device-variable": "hides another",
    "short-enums": "--short_enums",
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_case_prints_ok(case, shim, nvcc, on_gpu):
    flags = shlex.split(case.read_text().splitlines()[0].removeprefix("// flags:"))
    flags = [flag for flag in flags if not flag.startswith("-arch")]
    frontend = "auto" if case.stem in REFUSED else "source"
    built = shim("-arch=sm_90", *flags, case, "-o", "case", f"--nvshim-frontend={frontend}")
    if case.stem in REFUSED:
        (note,) = [line for line in built.stderr.splitlines() if line.startswith("nvshim:")]
        assert "IR lifted from nvcc's PTX" in note
        assert REFUSED[case.stem] in note
    assert on_gpu("./case").stdout == "ok\n"
    for compiler, route in ((shim, []), (nvcc, [])):
        compiler("-arch=sm_90", *flags, case, "-o", "case", *route)
        assert on_gpu("./case", check=False).stdout == "ok\n", (compiler is nvcc, route)
