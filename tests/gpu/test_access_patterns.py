"""Reordered and widened accesses give nvcc's results. NVSHIM_TEST_CASES makes the run longer."""

import os
from pathlib import Path

import pytest
from access_patterns import generate

KERNELS_PER_FILE = 20
FILES = -(-int(os.environ.get("NVSHIM_TEST_CASES", 1)) // KERNELS_PER_FILE)


@pytest.mark.parametrize("seed", range(FILES))
def test_generated_access_patterns_give_nvccs_results(
    seed, tmp_path, nvccs_output, shim, runnable, on_gpu
):
    (tmp_path / "patterns.cu").write_text(generate(seed, KERNELS_PER_FILE))
    flags = ("-O1", "-w", "-arch=sm_90", "-I", Path(__file__).parent, "patterns.cu")
    shim(*flags, *runnable, "-o", "shim", "--nvshim-frontend=source")
    expected = nvccs_output(*flags).stdout.splitlines()
    assert [line.split()[0] for line in expected] == ["cudaSuccess"] * KERNELS_PER_FILE
    assert on_gpu("./shim").stdout.splitlines() == expected
