"""The stand-in GPU that other tests rely on."""

import json
import sys

import emulated
import pytest

HEAD = ".version 9.0\n.target sm_90\n.address_size 64\n"
CALLER = """
.extern .global .u32 count;
.extern .func bump();
.visible .entry k(.param .u32 n) { .reg .b32 %r; ld.param.u32 %r, [n]; call bump; %s; }
"""
CALLEE = """
.visible .global .u32 count = 10;
.visible .func bump() { red.global.add.u32 [count], 1; ret; }
"""
LAUNCH = """
import sys
from ctypes import *
cuda = CDLL("libcuda.so.1")
context, module, kernel, count, start, end = (c_void_p() for _ in range(6))
n, time = c_int(100), c_float()
assert not any([
    cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(context), 0), cuda.cuCtxSetCurrent(context),
    cuda.cuModuleLoadData(byref(module), sys.argv[1].encode()),
    cuda.cuModuleGetFunction(byref(kernel), module, b"k"),
    cuda.cuModuleGetGlobal_v2(byref(count), None, module, b"count"),
    cuda.cuEventCreate(byref(start), 0), cuda.cuEventCreate(byref(end), 0),
    cuda.cuEventRecord(start, None),
    cuda.cuLaunchKernel(kernel, 2, 1, 1, 1, 1, 1, 0, None, byref(pointer(n)), None),
    cuda.cuEventRecord(end, None), cuda.cuEventElapsedTime_v2(byref(time), start, end),
    cuda.cuMemcpyDtoH_v2(byref(n), count, c_size_t(4)),
])
print([n.value, round(time.value * 1e6)])
"""


@pytest.fixture(scope="module")
def program(run, real_nvcc, root, tmp_path_factory):
    path = tmp_path_factory.mktemp("emulator") / "program"
    libraries = (f"-L{emulated.folder()}", "-lcuda")
    run(real_nvcc, *emulated.FLAGS, root / "fixtures/emulated.cu", *libraries, "-o", path)
    return lambda what: run(path, what, env=emulated.environment()).stdout


@pytest.fixture
def launch(run):
    def with_instruction(instruction):
        ptx = f"{HEAD}{CALLER.replace('%s', instruction)}\f{HEAD}{CALLEE}"
        return run(sys.executable, "-c", LAUNCH, ptx, env=emulated.environment(), check=False)

    return with_instruction


def test_lanes_warps_and_blocks_work_together(program):
    assert program("together") == "160 32 384 31 and 2.5\nno error, ffffffff 0\n"


@pytest.mark.parametrize(
    ("address", "error"),
    [
        ("0", "device-side assert triggered"),
        ("4", "unspecified launch failure"),
        ("8", "an illegal memory access was encountered"),
        ("misaligned", "misaligned address"),
    ],
)
def test_a_fault_is_sticky_and_leaves_managed_memory(program, address, error):
    assert program(address) == f"{error}, ffffffff 7\n"


def test_callbacks_see_the_programs_calls_and_not_their_own(program):
    assert program("traced") == "cuMemAlloc_v2 100\nfault 400 0\nno error, ffffffff 7\n"


def test_units_are_linked_and_time_counts_instructions(launch):
    assert json.loads(launch("red.global.add.u32 [count], %r").stdout) == [212, 12]


def test_an_unknown_instruction_aborts_with_its_text(launch):
    result = launch("pmevent 7")
    assert result.returncode
    assert "unsupported: pmevent 7" in result.stderr
