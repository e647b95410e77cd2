"""The builtins against nvcc's: the same special instructions, and on a GPU the same results."""

import re
import shutil
from pathlib import Path

import catalogue
import pytest

FIXTURES = Path(__file__).resolve().parents[3] / "fixtures/builtins"
FAMILIES = sorted(path.stem for path in FIXTURES.glob("*.cu") if "CHECK(" in path.read_text())
OPTION_SETS = {
    "default": (),
    "ftz": ("-ftz=true",),
    "prec-div": ("-prec-div=false",),
    "prec-sqrt": ("-prec-sqrt=false",),
    "fmad": ("-fmad=false",),
    "fast-math": ("--use_fast_math",),
}
# Without a GPU, the other option sets build only these: one for each way the options act.
SENSITIVE = {
    "__fmul_rn",
    "acosf",
    "erff",
    "fdividef",
    "log10f",
    "powf",
    "sincosf",
    "sqrtf",
    "y1f",
    "tanhf",
}


def agrees(line, options):
    # These add two products, and either may be fused.
    fused = re.match(r"check_y[1n] differs in \d+ results by up to (\d+):", line)
    if fused and "-fmad=false" not in options:
        return int(fused[1]) <= 8
    return line.endswith(" agrees")


@pytest.fixture(scope="module")
def gpu_architecture(run):
    tool = shutil.which("nvidia-smi")
    query = ("--query-gpu=compute_cap", "--format=csv,noheader")
    found = tool and re.match(r"(\d+)\.(\d)", run(tool, *query, check=False).stdout)
    return found and f"sm_{found[1]}{found[2]}"


@pytest.fixture(scope="module")
def comparer(real_nvcc, run, tmp_path_factory):
    program = tmp_path_factory.mktemp("comparer") / "compare"
    run(real_nvcc, "-O1", FIXTURES / "compare.cpp", "-o", program)
    return program


@pytest.fixture
def build_both(nvcc, shim, tmp_path):
    """Writes reference.ptx and candidate.ptx, compares them, and returns the kernels' names."""

    def build(source, *options):
        flags = (source, "-w", "-std=c++17", "-I", FIXTURES, "-ptx", *options)
        nvcc(*flags, "-o", "reference.ptx")
        shim(*flags, "-o", "candidate.ptx", "--nvshim-frontend=source")
        reference, candidate = (
            catalogue.special_instructions((tmp_path / f"{name}.ptx").read_text())
            for name in ("reference", "candidate")
        )
        # LLVM folds more constants than nvcc.
        for name in {*reference, *candidate} - {"check_constants_out_of_range"}:
            assert candidate[name] == reference[name], name
        return list(reference)

    return build


@pytest.fixture
def differential(build_both, nvcc, on_gpu, gpu_architecture, request):
    architecture = gpu_architecture or "sm_90"

    def compare(source, *options):
        kernels = build_both(source, f"-arch={architecture}", *options)
        on_gpu("nvidia-smi", "-L")
        for name in ("reference", "candidate"):
            nvcc("-cubin", f"-arch={architecture}", *options, f"{name}.ptx")
        comparer = request.getfixturevalue("comparer")
        report = on_gpu(comparer, "reference.cubin", "candidate.cubin", check=False)
        lines = report.stdout.splitlines()
        assert [line for line in lines if not agrees(line, options)] == []
        assert len(lines) == len(kernels)

    return compare


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.thorough(every=2)
def test_family(family, differential, nvcc):
    source = FIXTURES / f"{family}.cu"
    if "curand" in source.read_text() and nvcc("-M", source, check=False).returncode:
        pytest.skip("cuRAND's headers are not installed")
    differential(source)


@pytest.mark.parametrize("precision", ["float", "double"])
@pytest.mark.parametrize("options", OPTION_SETS.values(), ids=OPTION_SETS)
@pytest.mark.thorough(every=6)
def test_math(options, precision, headers, gpu_architecture, differential, tmp_path):
    chosen = [each for each in catalogue.arithmetic(headers) if each.precision == precision]
    if options and not gpu_architecture:
        chosen = [each for each in chosen if {each.name, f"{each.name}f"} & SENSITIVE]
    differential(catalogue.write_checks(chosen, tmp_path / "math.cu"), *options)


def test_division_and_bit_casts_under_fast_math(differential):
    differential(FIXTURES / "language.cu", "--use_fast_math")


def test_integer_arithmetic(headers, differential, tmp_path):
    chosen = [each for each in catalogue.arithmetic(headers) if not each.precision]
    differential(catalogue.write_checks(chosen, tmp_path / "integers.cu"))


def test_a_family_for_the_oldest_architecture(build_both):
    assert "check_reductions" not in build_both(FIXTURES / "warp.cu", "-arch=sm_75")


def test_pairs_of_floats_on_blackwell(build_both):
    assert "check_pairs" in build_both(FIXTURES / "language.cu", "-arch=sm_100", "-ftz=true")
