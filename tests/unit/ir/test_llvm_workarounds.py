"""Each workaround gives right code, and LLVM still needs it."""

import faulthandler
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import pytest
from llvm_faults import FAULTS, choice, guarded_shift, two_loads, widened

from nvshim.backend import target, workarounds
from nvshim.config.settings import Settings
from nvshim.config.unit import CodeOptions
from nvshim.pipeline import optimize
from nvshim.pipeline.journal import Journal

each_fault = pytest.mark.parametrize("fault", FAULTS, ids=lambda f: f"{f.workaround}-{f.shape}")
HEADER = f"""
target datalayout = "{target.machine(CodeOptions("sm_90")).target_data}"
target triple = "{target.TRIPLE}"
"""


def _generate(ir, optimized, without, level, debug):
    faulthandler.disable()
    workarounds.WORKAROUNDS = [each for each in workarounds.WORKAROUNDS if each.name != without]
    options, ir = CodeOptions("sm_90", debug=debug), HEADER + ir
    if optimized:
        ir = optimize.optimize(ir, options, Journal(Settings(opt=level)))
    return optimize.emit_ptx(ir, options, (8, 0), level=level)


def generate(ir, optimized=False, without=None, level=3, debug=False):
    """The PTX, or None if LLVM aborts."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(_generate, ir, optimized, without, level, debug).result()
        except BrokenProcessPool:
            return None


@pytest.fixture
def comes_out_right(run, cuda_tool, tmp_path):
    def judge(fault, **how):
        code = generate(fault.ir, fault.optimized, **how)
        if code and fault.in_machine_code:
            (tmp_path / "f.ptx").write_text(code)
            run(cuda_tool("ptxas"), "-c", "-arch=sm_90", "f.ptx", "-o", "f.cubin", cwd=tmp_path)
            code = run(cuda_tool("nvdisasm"), "-c", tmp_path / "f.cubin").stdout
        return bool(code) and fault.is_right(code)

    return judge


@each_fault
def test_the_code_is_right(fault, comes_out_right):
    assert comes_out_right(fault)
    assert comes_out_right(fault, level=1)


@each_fault
def test_the_workaround_is_still_needed(fault, comes_out_right):
    assert not comes_out_right(fault, without=fault.workaround), (
        f"This fault is gone. If all its shapes are, delete the workaround {fault.workaround}."
    )


@pytest.mark.parametrize("workaround", ["guarded-shift", "lost-move", "late-load"])
def test_debug_builds_have_those_of_instruction_selection(workaround, comes_out_right):
    fault = next(each for each in FAULTS if each.workaround == workaround)
    assert comes_out_right(fault, level=0, debug=True)


def test_each_workaround_is_tested_and_documented(root):
    page = (root / "docs/llvm-workarounds.md").read_text()
    assert {each.workaround for each in FAULTS} == {each.name for each in workarounds.WORKAROUNDS}
    for each in workarounds.WORKAROUNDS:
        assert f"`{each.name}`" in page
        assert (each.report or "") in page


@pytest.mark.parametrize(
    ("ir", "kept", "absent"),
    [
        (guarded_shift("i32", "i32", "ult 32"), "shl.b32", "setp"),
        (guarded_shift("i64", "i32", "ult 64", "lshr", "zext"), "shr.u64", "setp"),
        (widened("i32", "i64", "shl nsw i32 %x, 30"), "mul.wide.s32", "cvt"),
        (
            two_loads("i32", "sext", "%first = mul i32 %n, %d", "%second = add nsw i32 %first, 5"),
            "+20]",
            "add.s32",
        ),
        (choice("null", "addrspace(1)"), "selp.b64", "cvta.to"),
    ],
    ids=["i32 guard", "i32 guard of i64", "lower bit", "exact index", "global or null"],
)
def test_sound_folds_remain(ir, kept, absent):
    ptx = generate(ir)
    assert kept in ptx
    assert absent not in ptx
