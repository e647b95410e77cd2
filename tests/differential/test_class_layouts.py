"""Generated classes have nvcc's layouts. NVSHIM_TEST_CASES=2000 makes the run a long one."""

import os
import re

import pytest
from class_generator import PROFILES, generate

from nvshim.formats import ptx

CLASSES_PER_FILE = 50
FILES = -(-int(os.environ.get("NVSHIM_TEST_CASES", 200)) // (CLASSES_PER_FILE * len(PROFILES)))


def stored_constants(path):
    facts = {}
    for kernel in ptx.parse(path.read_text()).kernels:
        registers = dict(re.findall(r"mov\.\w32\s+(%\w+), (-?\d+);", kernel.text))
        stored = re.findall(r"st\.volatile\S*\s+\[.*?\], (\S+);", kernel.text)
        facts[kernel.name] = [int(registers.get(value, value)) % 2**32 for value in stored]
    return facts


@pytest.mark.parametrize("seed", range(FILES))
@pytest.mark.parametrize("profile", PROFILES)
def test_generated_classes_are_laid_out_as_by_nvcc(profile, seed, tmp_path, nvcc, shim):
    (tmp_path / "classes.cu").write_text(generate(seed, profile, CLASSES_PER_FILE))
    flags = ("-std=c++20", "-w", "-arch=sm_90", "-ptx", "classes.cu")
    nvcc(*flags, "-o", "nvcc.ptx")
    shim(*flags, "-o", "shim.ptx", "--nvshim-frontend=source")
    expected = stored_constants(tmp_path / "nvcc.ptx")
    assert len(expected) == CLASSES_PER_FILE
    assert stored_constants(tmp_path / "shim.ptx") == expected
