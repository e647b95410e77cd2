"""The builtins against nvcc's: the same special instructions, and on a GPU the same results."""

import os
import re
import shutil
from pathlib import Path

import catalogue
import pytest

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures/builtins"
FAMILIES = sorted(path.stem for path in FIXTURES.glob("*.cu") if "CHECK(" in path.read_text())
OPTION_SETS = {
    "default": (),
    "ftz": ("-ftz=true",),
    "prec-div": ("-prec-div=false",),
    "prec-sqrt": ("-prec-sqrt=false",),
    "fmad": ("-fmad=false",),
    "fast-math": ("--use_fast_math",),
}


@pytest.fixture(scope="module")
def architecture(run):
    """The GPU's if there is one. Hopper has every family."""
    tool = shutil.which("nvidia-smi")
    query = ("--query-gpu=compute_cap", "--format=csv,noheader")
    found = tool and re.match(r"(\d+)\.(\d)", run(tool, *query, check=False).stdout)
    return f"sm_{found[1]}{found[2]}" if found else "sm_90"


@pytest.fixture(scope="module")
def comparer(real_nvcc, run, tmp_path_factory):
    program = tmp_path_factory.mktemp("comparer") / "compare"
    run(real_nvcc, "-O1", FIXTURES / "compare.cpp", "-o", program)
    return program


@pytest.fixture
def differential(nvcc, shim, on_gpu, architecture, comparer, tmp_path):
    def compare(source, *options):
        flags = (source, "-w", "-std=c++17", "-I", FIXTURES, f"-arch={architecture}", *options)
        nvcc(*flags, "-ptx", "-o", "reference.ptx")
        shim(*flags, "-ptx", "-o", "candidate.ptx", "--nvshim-frontend=source")
        reference, candidate = (
            catalogue.special_instructions((tmp_path / f"{name}.ptx").read_text())
            for name in ("reference", "candidate")
        )
        assert candidate == reference

        on_gpu("true")
        for name in ("reference", "candidate"):
            nvcc("-cubin", f"-arch={architecture}", *options, f"{name}.ptx")
        lines = on_gpu(comparer, "reference.cubin", "candidate.cubin", check=False).stdout
        assert lines.count(" agrees\n") == len(reference), re.sub(r".* agrees\n", "", lines)

    return compare


@pytest.mark.parametrize("family", FAMILIES)
def test_family(family, differential, nvcc, tmp_path):
    source = FIXTURES / f"{family}.cu"
    if "curand_kernel.h" in nvcc("-E", source, "-o", os.devnull, check=False).stderr:
        pytest.skip("cuRAND's headers are not installed")
    differential(source)


@pytest.mark.parametrize("options", OPTION_SETS.values(), ids=OPTION_SETS)
def test_arithmetic(options, headers, differential, tmp_path):
    source = tmp_path / "arithmetic.cu"
    source.write_text(catalogue.arithmetic_program(catalogue.declared(headers).values()))
    differential(source, *options)
