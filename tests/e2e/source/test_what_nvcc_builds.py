"""Programs, targets and options that nvcc takes, each through a pinned front end."""

import re
from pathlib import Path

import pytest

from nvshim.formats import ptx

AWKWARD = Path(__file__).with_name("awkward.cu")


@pytest.mark.parametrize("frontend", ["source", "ptx"])
def test_awkward_code_assembles(frontend, shim):
    built = shim("-arch=sm_90", "-cubin", AWKWARD, f"--nvshim-frontend={frontend}")
    assert built.stderr == ""


def test_a_family_target_goes_through_source(nvcc, shim, root, tmp_path):
    family = re.findall(r"'(sm_\d+f)'", nvcc("--help").stdout)[0]
    shim(f"-arch={family}", "-ptx", root / "fixtures/saxpy.cu", "--nvshim-frontend=source")
    assert ptx.parse((tmp_path / "saxpy.ptx").read_text()).target == family


def test_short_enums_are_one_byte_and_passes_still_run(shim, tmp_path):
    (tmp_path / "a.cu").write_text("enum E { a }; __global__ void k(int *o, E *e) { *o = e[5]; }")
    built = shim("-ptx", "a.cu", "-Xcudafe", "--short_enums", "--nvshim-pass=count")
    assert "IR lifted from nvcc's PTX" in built.stderr and "--short_enums" in built.stderr
    assert re.search(r"ld\.global\.[bsu]8\s.*\+5\]", (tmp_path / "a.ptx").read_text())


def test_a_string_is_neither_repaired_nor_taken_for_an_attribute(shim, tmp_path):
    text = "#pragma unroll 2147483647 local_maxnreg"
    (tmp_path / "a.cu").write_text(f'__global__ void k(const char **p) {{ *p = "{text}"; }}')
    shim("-ptx", "a.cu", "--nvshim-frontend=source")
    (string,) = ptx.parse((tmp_path / "a.ptx").read_text()).variables.values()
    assert bytes(each.value for each in string.initializer).rstrip(b"\0") == text.encode()
