"""How builtins appear in the IR, and how they get on with a program's own names."""

import re

import pytest

from nvshim.frontend.lowered_c import builtins

OWN_NAMES = """
extern "C" __device__ __noinline__ int popcount(unsigned x) { return x + 12345; }
__device__ __noinline__ void *operator new(size_t size) { return (void *)(size + 54321); }
struct Range { float min, max, y0; };

__global__ void own(int *out, Range range, float (*apply)(float)) {
  int assume = popcount(*out), signbit = range.min + range.max + range.y0;
  out[0] = assume + signbit;
  *(void **)(out + 2) = new int;
  *(void **)(out + 4) = new int[2];
}

__device__ float (*table[])(float) = {sinf, fabsf};
"""

ATOMICS = """
__global__ void update(int *p, float *f) {
  *p = atomicCAS(p + 1, 2, 3) + atomicAdd(f, 1) + atomicInc((unsigned *)p + 2, 9);
  f[1] = sqrtf(f[2]) / f[3];
}
"""


@pytest.fixture
def compile_ir(shim, tmp_path):
    def compile_ir(text):
        (tmp_path / "unit.cu").write_text(text)
        shim("--nvshim-frontend=source", "--nvshim-dump-ir=ir", "-ptx", "unit.cu")
        (dump,) = tmp_path.glob("ir/*/*/00-frontend.ll")
        return dump.read_text()

    return compile_ir


def test_a_program_keeps_its_own_definitions(compile_ir):
    ir = compile_ir(OWN_NAMES)
    assert "12345" in ir
    assert "54321" in ir
    assert "ctpop" not in ir
    assert len(re.findall(r"call .*@malloc\(", ir)) == 1


def test_atomics_and_arithmetic_are_real_ir(compile_ir):
    ir = compile_ir(ATOMICS)
    for operation in ("cmpxchg", "atomicrmw fadd", "atomicrmw uinc_wrap"):
        assert re.search(rf'{operation} .* syncscope\("device"\) monotonic', ir)
    assert re.search(r"fdiv .*float", ir)
    assert "@__nv_sqrtf(" in ir


def test_a_listed_builtin_falls_back_by_name(shim, tmp_path):
    (tmp_path / "unit.cu").write_text(
        "__global__ void k(int *p, long policy) {"
        " *(int *)__nv_associate_access_property(p, policy) = 1; }"
    )
    messages = shim("-arch=sm_80", "-ptx", "unit.cu").stderr
    assert "__nv_associate_access_property_impl" in messages
    assert "L2::cache_hint" in (tmp_path / "unit.ptx").read_text()


def test_a_unit_parses_only_the_families_it_names():
    assert builtins.macros({"sinf", "__syncthreads", "vadd2"}, {"main"}) == []
    assert builtins.macros({"__vadd2", "__fmul_rn"}, {"_Znwm", "_ZnwmPv"}) == [
        "NVSHIM_REPLACES__Znwm",
        "NVSHIM_USES_ROUNDING",
        "NVSHIM_USES_SIMD",
    ]


def test_a_string_that_spells_a_builtin_stays_text():
    call = "__gen_nvvm_memcpy_aligned16("
    assert (
        builtins.rewrite(f'{call}a, "\\"{call}", 4)') == f'__nvshim_memcpy(16, a, "\\"{call}", 4)'
    )


def test_printf_and_assert_write_what_nvcc_writes(nvccs_output, shim, runnable, on_gpu, root):
    source = root / "fixtures/builtins/printing.cu"
    shim("-w", *runnable, source, "-o", "candidate", "--nvshim-frontend=source")
    reference, candidate = nvccs_output("-w", source), on_gpu("./candidate")
    assert reference.stdout.endswith("cudaErrorAssert\n")
    assert "it fails" in reference.stderr
    assert (candidate.stdout, candidate.stderr) == (reference.stdout, reference.stderr)
