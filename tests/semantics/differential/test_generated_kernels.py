"""Generated kernels compute what nvcc's do. NVSHIM_TEST_CASES=2000 makes the run a long one."""

import os

import pytest
from kernel_generator import generate

KERNELS_PER_FILE = 50
FILES = -(-int(os.environ.get("NVSHIM_TEST_CASES", 25)) // KERNELS_PER_FILE)


@pytest.mark.parametrize("seed", range(FILES))
@pytest.mark.thorough
def test_generated_kernels_give_nvccs_results(seed, tmp_path, nvcc, shim, runnable, on_gpu):
    (tmp_path / "kernels.cu").write_text(generate(seed, KERNELS_PER_FILE))
    # Without fusion, floating-point results must agree to the bit.
    flags = ("-std=c++17", "-w", "-arch=sm_90", "-fmad=false", "kernels.cu")
    shim(*flags, *runnable, "-o", "shim", "--nvshim-frontend=source")
    on_gpu("true")
    reference = nvcc(*flags, "-o", "reference", check=False)
    if "must be register" in reference.stderr:
        pytest.skip("nvcc writes invalid PTX for a virtual call in this program")
    assert reference.returncode == 0, reference.stderr
    expected = on_gpu("./reference").stdout.splitlines()
    assert sum("cudaSuccess" in line for line in expected) == KERNELS_PER_FILE
    assert on_gpu("./shim").stdout.splitlines() == expected
