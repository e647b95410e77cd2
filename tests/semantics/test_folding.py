"""What cicc works out at compile time has its value: overflowing tests, and math of constants."""

# ruff: noqa: SIM905

import re

import pytest
from emulated_or_real import Device

pytestmark = pytest.mark.gpu

# In the first rows nvcc assumes that nothing overflows, and in the others it wraps.
INTEGERS = """
    a+b<a  a+1>a  a-b>a  a+b<a+c  a-b<a-c  a-c<b-c  a+100>200  a-100<200  a+1<=b  a-1>=b  a+2>b+1
    a+5<b+9  a*2/2  a*6/3  a*3/6  a*(b|1)/(b|1)  a*3>0  a*4==0  a*4==b*4  a*16>100  a*256>>8  a+a<0
    a*4>>5  a*a>=0  a*a+b*b<c*c  a*a+b*b<1000  (a&0xffffff)*1000/7  (a&0xffffff)*1000>>3  a-b>0
    slot(a&0xffff)+slot(b&255)  (a-b>0)-(a-b<0)

    a+b<c  a+1<b  a*3>30  a*3%3  (a+b)/2  a*3<b*3  (t*1103515245+12345)%1000  (a*1000)*256>1
    sign(a-b)  ((a&0xffffff)+1)*65536%7  a*31+b>>4
    (c=a*1103515245,c<0?-c:c)  (c=a+100,c>1000?1000:c)  (c=a*4,c>255?255:c<0?0:c)
""".split()
FUNCTIONS = """
__device__ int sign(int v) { return (0 < v) - (v < 0); }
__device__ int slot(int key) { return (key * 1103515245 + 12345) % 1000; }
template <class T> __device__ T same(T value) { return value; }
__device__ float once(float x) { return expf(x); }
"""
MAIN = """
#include <climits>
#include <cstdio>
int main() {
  int edges[] = {INT_MAX, INT_MIN, INT_MAX - 1, 0, -1, 7, 50000, 1 << 30, -2000000000}, *memory;
  static int values[3][729], results[729];
  for (int i = 0; i < 729; i++)
    values[0][i] = edges[i % 9], values[1][i] = edges[i / 9 % 9], values[2][i] = edges[i / 81];
  cudaMalloc(&memory, sizeof values + sizeof results);
  cudaMemcpy(memory, values, sizeof values, cudaMemcpyHostToDevice);
  unsigned hash;
#define RUN(kernel)                                                       \\
  kernel<<<1, 729>>>(memory + 3 * 729, memory);                           \\
  cudaMemcpy(results, memory + 3 * 729, sizeof results, cudaMemcpyDeviceToHost); \\
  hash = 0;                                                               \\
  for (int each : results) hash = hash * 1000003 + each;                  \\
  printf("%u\\n", hash);
"""


@pytest.mark.parametrize("level", ["-O3", pytest.param("-G", marks=pytest.mark.thorough)])
def test_signed_overflow_gives_nvccs_results(level, run, has_gpu, real_nvcc, tmp_path):
    head = "int t = threadIdx.x, a = v[t], b = v[t + 729], c = v[t + 2 * 729];"
    (tmp_path / "a.cu").write_text(
        FUNCTIONS
        + "".join(
            f"__global__ void k{at}(int *out, const int *v) {{ {head} out[t] = {each}; }}\n"
            for at, each in enumerate(INTEGERS)
        )
        + MAIN
        + "".join(f"RUN(k{at})\n" for at in range(len(INTEGERS)))
        + "}"
    )
    device = Device(run, has_gpu, tmp_path)

    def results(*flags, **compiler):
        device.build("-w", level, "a.cu", *flags, **compiler)
        return dict(zip(INTEGERS, device.run("./a.out").stdout.split(), strict=True))

    expected = results(compiler=real_nvcc)
    assert len(set(expected.values())) > len(INTEGERS) // 2
    assert results("--nvshim-frontend=source") == expected


EXACT = """
    powf(10,2)  logf(49)  expf(49)  tanf(49)  fmodf(41,7)  atan2f(3,4)  sqrtf(49)  log10(1000.)
    pow(10.,3.)  logf(sqrtf(3)*2+1)  log(sqrt(3.)/7)  logf(floorf(2.5f)+fabsf(-3))  expf(200)
    1/same(41.f)  (n=4,powf(10,n/2+(n&1)))
""".split()
APPROXIMATED = """
    __log2f(8)  __expf(same(49.f))  __sinf(49)  __powf(10,3)  same(41.f)/same(41.f)
    sqrtf(same(49.f))  1/sqrtf(same(41.f))  same(1e38f)/same(2e38f)
""".split()


@pytest.mark.parametrize(
    ("flags", "folded", "left"),
    [
        (["-prec-div=false", "-prec-sqrt=false"], EXACT + APPROXIMATED, ["rsqrtf(49)", "once(3)"]),
        (["--use_fast_math"], EXACT, ["logf(0)", "log2f(8)", *APPROXIMATED]),
    ],
    ids=["approximate", "fast"],
)
def test_math_of_constants_is_folded_as_under_nvcc(nvcc, shim, tmp_path, flags, folded, left):
    kernels = (
        f"__global__ void k{at}(float *o, int n) {{ *o = {e}; }}"
        for at, e in enumerate(folded + left)
    )
    (tmp_path / "a.cu").write_text(FUNCTIONS + "\n".join(kernels))

    def constants(compiler, *more):
        compiler("-w", "-ptx", "a.cu", *flags, *more)
        bodies = re.findall(r"\.entry .*?\n}", (tmp_path / "a.ptx").read_text(), re.DOTALL)
        stored = (re.search(r"(?:mov.u32|st.global.b32)\s+\S+, (-?\d+);", each) for each in bodies)
        return dict(zip(folded + left, (e and int(e[1]) % 2**32 for e in stored), strict=True))

    expected = constants(nvcc)
    assert [name for name, bits in expected.items() if bits is None] == left
    assert constants(shim, "--nvshim-frontend=source") == expected


def test_a_power_of_constants_is_exact_through_its_overload(shim, tmp_path):
    """nvcc folds this in some units and not in others."""
    (tmp_path / "a.cu").write_text("__global__ void k(int *o) { *o = std::pow(10.f, 2.f); }")
    shim("-ptx", "--use_fast_math", "--nvshim-frontend=source", "a.cu")
    assert re.search(r"st.global.b32\s+\S+, 100;", (tmp_path / "a.ptx").read_text())


def test_a_math_function_that_only_gets_one_constant_is_still_inlined(shim, tmp_path):
    (tmp_path / "a.cu").write_text("__global__ void k(float *o) { *o = erff(0.5f) + cbrtf(3); }")
    shim("-ptx", "--nvshim-frontend=source", "a.cu")
    assert "call" not in (tmp_path / "a.ptx").read_text()
