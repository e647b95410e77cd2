"""The self-checking programs of fixtures/cases, each through both front ends, pinned.

With a GPU, each is then built with default settings, and by nvcc.
"""

import shlex
from pathlib import Path
from types import SimpleNamespace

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


@pytest.fixture
def build(case, shim, runnable, tmp_path_factory):
    """The builds of a case share a folder and a cache, and so one run of nvcc's own tools."""
    flags = shlex.split(case.read_text().splitlines()[0].removeprefix("// flags:"))
    flags = [flag for flag in flags if not flag.startswith("-arch")]
    folder = tmp_path_factory.getbasetemp() / f"case-{case.stem}"
    folder.mkdir(exist_ok=True)
    # What nvshim adds to the host's half differs only with the flags and for managed variables.
    is_whole = flags or "__managed__" in case.read_text()
    flags += ["-arch=sm_90", case, "-o", folder / "case", *(() if is_whole else runnable)]

    def build_with(frontend):
        return shim(*flags, f"--nvshim-frontend={frontend}", "--nvshim-cache=cache", cwd=folder)

    return SimpleNamespace(pinned=build_with, flags=flags, program=folder / "case")


@pytest.mark.parametrize("frontend", ["source", "ptx"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
@pytest.mark.thorough(every=13)
def test_case_prints_ok(case, frontend, build, shim, nvcc, on_gpu):
    is_refused = frontend == "source" and case.stem in REFUSED
    built = build.pinned("auto" if is_refused else frontend)
    if is_refused:
        (note,) = [line for line in built.stderr.splitlines() if line.startswith("nvshim:")]
        assert "IR lifted from nvcc's PTX" in note
        assert REFUSED[case.stem] in note
    assert on_gpu(build.program).stdout == "ok\n"
    for compiler in (shim, nvcc) if frontend == "source" else ():
        compiler(*build.flags)
        assert on_gpu(build.program, check=False).stdout == "ok\n", compiler is nvcc
