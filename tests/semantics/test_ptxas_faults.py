"""ptxas is given no code of the shapes in which it loses track of a warp's lanes."""

import re

import pytest

SOURCE = """
__device__ unsigned walk(int depth, unsigned x) {
  return depth > 0 ? walk(depth - 1, x * 7) * 3 + x : x;
}

extern "C" __global__ void recursion(unsigned *a) {
  __shared__ unsigned s[64];
  s[threadIdx.x] = walk(a[threadIdx.x] % 6, threadIdx.x);
  __syncthreads();
  a[threadIdx.x] = s[threadIdx.x ^ 33];
}

extern "C" __global__ void two_entries(unsigned *a, int rounds, int mode) {
  unsigned x = a[threadIdx.x], y = a[threadIdx.x + 64], z = 0;
  for (int i = 0; i < rounds; y += i++) {
    int left = (x & 7) + 1;
    if ((int)y > 0) goto second;
  first:
    x = x * 33 + y;
  second:
    z = z * 5 + a[threadIdx.x * 32 + left];
    if (--left > 0) {
      if (mode & 2) goto first;
      goto second;
    }
  }
  a[threadIdx.x] = x + y + z;
}

extern "C" __global__ void tally(const float *__restrict__ a, float limit, int n, int *below) {
  int count = 0;
  for (int i = 0; i < n; i++) count += a[threadIdx.x + i] < limit;
  below[threadIdx.x] = count;
}

extern "C" __global__ void negation(unsigned *a, float x) { *a = __float_as_uint(-x) + 1; }
"""


@pytest.fixture(scope="module")
def machine_code(tmp_path_factory, run, root, cuda_tool):
    folder = tmp_path_factory.mktemp("ptxas")
    (folder / "a.cu").write_text(SOURCE)
    flags = ("-arch=sm_90", "-ftz=true", "--nvshim-frontend=source", "-cubin")
    assert not run(root / "bin/nvcc", *flags, "a.cu", cwd=folder).stderr
    listing = run(cuda_tool("cuobjdump"), "-sass", folder / "a.cubin").stdout
    _, *parts = re.split(r"Function : (\w+)", listing)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def test_lanes_meet_between_a_recursion_and_a_barrier(machine_code):
    assert re.search(r"CALL.*WARPSYNC.*BAR\.SYNC", machine_code["recursion"], re.DOTALL)


def test_lanes_meet_before_a_counter_that_they_share_is_stepped(machine_code):
    before, step, _ = machine_code["two_entries"].rpartition("UIADD3")
    assert step and re.search(r"BSYNC B0|WARPSYNC", before[-700:])


def test_negation_flushes_where_its_bits_are_read(machine_code):
    assert "FADD.FTZ" in machine_code["negation"]


def test_a_comparison_that_ptxas_leaves_unflushed_has_a_flushed_operand(machine_code):
    code = machine_code["tally"]
    tests = list(re.finditer(r"FSETP\.\w+\.(?:AND|OR) P\d, PT, (R\d+)", code))
    assert tests, "ptxas no longer needs flush-guarded-tests here"
    for test in tests:
        assert re.findall(rf"(\S+) {test[1]},", code[: test.start()])[-1] == "FADD.FTZ"
