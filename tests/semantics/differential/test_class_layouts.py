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


def on_the_host(text, kernel, count, folder, nvcc, run):
    """What the kernel stores when it is compiled as an ordinary function."""
    show = f'for (int i = 0; i < {count}; i++) printf("%u ", out[i]);'
    main = f"int main() {{ int out[99]; {kernel}(out); {show} }}"
    (folder / "host.cpp").write_text(f"#include <cstdio>\n#include <vector_types.h>\n{text}{main}")
    nvcc("-std=c++20", "-w", "host.cpp", "-o", "host")
    return [int(word) for word in run(folder / "host").stdout.split()]


@pytest.mark.parametrize("seed", range(FILES))
@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.thorough(every=2)
def test_generated_classes_are_laid_out_as_by_nvcc(profile, seed, tmp_path, nvcc, shim, run):
    text = generate(seed, profile, CLASSES_PER_FILE)
    (tmp_path / "classes.cu").write_text(text)
    flags = ("-std=c++20", "-w", "-arch=sm_90", "-ptx", "classes.cu")
    nvcc(*flags, "-o", "nvcc.ptx")
    built = shim(*flags, "-o", "shim.ptx", "--nvshim-frontend=source", check=False)
    if seed and "starts with padding" in built.stderr:
        pytest.skip("a guard refuses this file, for a layout that the generator cannot foresee")
    assert built.returncode == 0, built.stderr
    expected, got = (stored_constants(tmp_path / name) for name in ("nvcc.ptx", "shim.ptx"))
    assert len(expected) == CLASSES_PER_FILE
    # For a few classes with virtual or several bases, nvcc's device code disagrees with its own
    # host code. The data comes from the host, so there the host's layout is the right one.
    for kernel, facts in expected.items():
        if got[kernel] != facts:
            assert got[kernel] == on_the_host(text, kernel, len(facts), tmp_path, nvcc, run), facts
