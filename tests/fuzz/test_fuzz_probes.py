"""The tables of transforms and fixes, and the entry script that uses them."""

import pytest

from fuzz import probes
from fuzz.generator.flavours import FLAVOURS
from fuzz.generator.templates import shapes
from fuzz.probes.fixes import FIXES, OTHER_WORKAROUNDS
from fuzz.probes.patching import find
from fuzz.probes.transforms import FUNCTIONS
from nvshim.backend.workarounds import WORKAROUNDS

KERNELS = """
extern "C" __global__ void k1(unsigned *p) {
  unsigned rest = *p, count = 0;
  while (rest) rest &= rest - 1, count++;
  *p = count;
}
extern "C" __global__ void k2(short *p, float value) { *p = __float_as_uint(value + 1); }
"""


@pytest.mark.parametrize("name", sorted({*FUNCTIONS}.union(*(f.functions for f in FIXES.values()))))
def test_each_named_function_exists_and_can_be_patched(name):
    assert find(name).__closure__ is None


def test_each_workaround_can_be_undone():
    for each in (each for each in WORKAROUNDS if each.name not in OTHER_WORKAROUNDS):
        for function in filter(None, (each.disguise, each.before_selection, each.after_printing)):
            name = f"{function.__module__}.{function.__name__}".removeprefix("nvshim.")
            assert name in FIXES[each.name].functions


def test_fixes_name_shapes_of_their_flavour():
    for fix in FIXES.values():
        assert fix.flavour in FLAVOURS
        assert {shapes()[name].flavour for name in fix.shapes} <= {None, fix.flavour}


def compile_with(run, folder, coverage, undo):
    (folder / "a.cu").write_text(KERNELS)
    arguments = ("--nvshim-frontend=source", "-arch=sm_90", "-ptx", "a.cu")
    messages = run(*probes.command(coverage, undo), *arguments, cwd=folder).stderr
    return messages.splitlines(), (folder / "a.ptx").read_text()


def test_coverage_names_the_changed_kernels_and_undo_removes_a_fix(run, tmp_path):
    messages, ptx = compile_with(run, tmp_path, True, None)
    assert f"{probes.FIRED}popcount-idiom k1" in messages
    assert f"{probes.FIRED}backend.workarounds.narrow_stores.cut_before_storing k2" in messages
    assert not [each for each in messages if "speculate-loads" in each]
    assert "%cut" in ptx
    assert "%cut" not in compile_with(run, tmp_path, False, "narrow-store")[1]
