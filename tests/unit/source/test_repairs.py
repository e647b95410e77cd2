"""The repairs to the lowered C and to clang's IR."""

import re

import pytest

from nvshim.formats import ptx
from nvshim.frontend.lowered_c.inline_ptx import repair_inline_ptx

SOURCE = ("--nvshim-frontend=source", "-w", "-arch=sm_90")

WITHOUT_A_GPU = """
#include <cstdio>
extern "C" {
__global__ void __launch_bounds__(128, 2, 4) bounded() {}
__global__ void __cluster_dims__(2, 1, 1) __maxnreg__(48) clustered() {}
__global__ void dynamic(int *out) { extern __shared__ char bytes[]; *out = bytes[*out]; }
__global__ void to_null(int *out) { *out = 1; *(int *)0 = 2; }
__global__ void narrow(char *out, float x) { *out = x; }
__global__ void swap(int *p) { p[1] = atomicCAS(p, 0, 1); }
__global__ void root(float *p) { *p = sqrtf(*p); }
__global__ void range(int *p) { switch (*p) { case 1 ... 5: *p = 9; } }
__global__ void racing(int *p) { p[0] += p[1]; p[1] += p[0]; }
__global__ void pointers(float *a, float *b) { *a = *b; a[1] = *b; }
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory, run, root):
    folder = tmp_path_factory.mktemp("repairs")
    (folder / "a.cu").write_text(WITHOUT_A_GPU)
    run(root / "bin/nvcc", *SOURCE, "-restrict", "-ptx", "a.cu", cwd=folder)
    return ptx.parse((folder / "a.ptx").read_text())


def test_kernel_directives_are_copied(built):
    bounded, clustered = built.functions["bounded"], built.functions["clustered"]
    assert bounded.directives["maxntid"][0] == 128
    assert bounded.directives["minnctapersm"] == (2,)
    assert bounded.directives["maxclusterrank"] == (4,)
    assert clustered.directives["reqnctapercluster"] == (2, 1, 1)
    assert clustered.directives["maxnreg"] == (48,)


def test_restrict_on_a_device_function_keeps_the_accesses_between_barriers(
    nvcc, shim, root, tmp_path
):
    def accesses(compiler, *flags):
        compiler(*flags, "-ptx", root / "fixtures/cases/restrict-across-barriers.cu", "-o", "a.ptx")
        functions = ptx.parse((tmp_path / "a.ptx").read_text()).functions.values()
        pattern = r"\b(ld|st|bar)\.(?:shared|sync|warp|b32)"
        return {each.name: re.findall(pattern, each.text) for each in functions}

    expected, built = accesses(nvcc, "-arch=sm_90"), accesses(shim, *SOURCE)
    assert expected["plain"][3:] == ["st", "bar", "ld", "bar", "st", "bar", "ld"]
    assert built == expected | {"_Z8apart_inPii": expected["plain"][3:]}  # nvcc drops two there


def test_dynamic_shared_memory_is_aligned_to_16(built):
    assert built.variables["bytes"].align == 16


@pytest.mark.parametrize(
    ("kernel", "pattern", "count"),
    [
        ("to_null", r"\bst\.", 2),
        ("narrow", r"cvt\.rzi\.s32\.f32", 1),
        ("swap", r"fence|membar|\.sys|\.acquire", 0),
        ("swap", r"\batom\S*\.cas", 1),
        ("root", r"sqrt\.rn\.f32", 1),
        ("range", r"setp\.(?:gt|lt|le|ge)", 1),
        ("racing", r"\bst\.global", 2),
        ("pointers", r"\bld\.global", 1),
    ],
)
def test_instructions(built, kernel, pattern, count):
    assert len(re.findall(pattern, built.functions[kernel].text)) == count


@pytest.mark.parametrize("flags", [(), ("-rdc=true",), ("-G",)], ids=str)
@pytest.mark.thorough(every=3)
def test_repaired_programs_compute_what_nvccs_do(flags, root, nvccs_output, shim, on_gpu):
    common = ("--extended-lambda", *flags, root / "fixtures/fidelity.cu")
    shim(*SOURCE, *common, "-o", "shim")
    expected = nvccs_output(*SOURCE[1:], *common).stdout
    assert expected.count("cudaSuccess") == 16
    assert on_gpu("./shim").stdout == expected


@pytest.mark.parametrize(
    ("lowered", "repaired"),
    [
        (
            '__asm("mov.u32 %0, %laneid;" : "=r" (x))',
            '__asm("mov.u32 %0, %%laneid;" : "=r" (x) :  : )',
        ),
        (
            '__asm("mov.u32 %0, %%cl" "ock;" : "=r" (x))',
            '__asm volatile("mov.u32 %0, %%clock;" : "=r" (x) :  : )',
        ),
        (
            '__asm("ld.u32 %0, [%1];" : "=r" (x) : "l" (f(a, b)))',
            '__asm volatile("ld.u32 %0, [%1];" : "=r" (x) : "l" (f(a, b)) : )',
        ),
        (
            '__asm("add.cc.u32 %0, %0, 1;" : "+r" (x))',
            '__asm volatile("add.cc.u32 %0, %0, 1;" : "+r" (x) :  : )',
        ),
        (
            '__asm("cvt%1.s32.f32 %0;" : "=r" (x) : "C" (((const char (*)[5])".rpi")))',
            '__asm("cvt.rpi.s32.f32 %0;" : "=r" (x) : "n" (0) : )',
        ),
        ('__asm("mov.u32 %r1, %%tid.x;")', '__asm volatile("mov.u32 %r1, %tid.x;")'),
        ('puts("__asm(\\"%x\\")")', 'puts("__asm(\\"%x\\")")'),
    ],
)
def test_inline_ptx(lowered, repaired):
    assert repair_inline_ptx(lowered) == repaired


def test_results_are_aligned_for_the_call_abi(tmp_path, shim):
    (tmp_path / "a.cu").write_text(
        "__device__ float2 direct(float2 *p) { return *p; }\n"
        "__global__ void k(float2 (*f)(), float2 *p) { *p = f(); }\n"
    )
    shim(*SOURCE, "-rdc=true", "-ptx", "a.cu")
    functions = ptx.parse((tmp_path / "a.ptx").read_text()).functions.values()
    signatures = [each for function in functions for each in (function, *function.prototypes)]
    assert [result.align for each in signatures for result in each.results] == [8, 8]
