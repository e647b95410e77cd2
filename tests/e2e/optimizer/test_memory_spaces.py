"""Accesses that name their memory, and double literals in constant memory."""

import re

import pytest

FROM_SOURCE = ("-arch=sm_90", "--nvshim-frontend=source")
TILES = r"""
#include <cstdio>
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void product(const half *in, float *out, int rounds) {
  __shared__ __align__(32) half staged[2][256];
  for (int i = threadIdx.x; i < 512; i += 32) staged[i / 256][i % 256] = in[i] + in[511 - i];
  __syncthreads();
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(c, 0);
  _Pragma("unroll 1") for (int i = 0; i < rounds; i++) {
    load_matrix_sync(a, staged[i & 1], 16);
    load_matrix_sync(b, i & 2 ? staged[1] : in, 16);  // either memory, so it stays generic
    mma_sync(c, a, b, c);
  }
  store_matrix_sync(out, c, 16, mem_row_major);
}

int main() {
  half *in;
  float *out;
  cudaMallocHost(&in, 1024), cudaMallocHost(&out, 1024);
  for (int i = 0; i < 512; i++) in[i] = i % 7;
  product<<<1, 32>>>(in, out, 4);
  printf("%d", cudaDeviceSynchronize());
  for (int i = 0; i < 256; i++) printf(" %g", out[i]);
}
"""
ATOMICS = r"""
#include <cstdio>
#include <cuda/atomic>
#include <cuda_fp16.h>

__global__ void count(int *out, half *halves, int choice) {
  __shared__ int near[4];
  __shared__ half near_half;
  int t = threadIdx.x;
  if (t < 4) near[t] = 0, near_half = 0;
  __syncthreads();
  atomicAdd_block(near + t % 3, t);
  atomicCAS_block(near + 3, 0, 7);
  atomicMax_system(out + 4, t - 9);
  atomicOr_block(t & choice ? near + 3 : out + 5, 16);  // either memory, so it stays generic
  cuda::atomic_ref<int, cuda::thread_scope_device> bits(out[6]);
  bits.fetch_xor(t * t, cuda::memory_order_acq_rel);
  atomicAdd(halves, half(1)), atomicAdd(&near_half, half(2));
  __syncthreads();
  if (t < 4) out[t] = near[t], out[7] = near_half;
}

int main() {
  int *out, host[9];
  cudaMalloc(&out, sizeof host), cudaMemset(out, 0, sizeof host);
  count<<<1, 64>>>(out, (half *)(out + 8), 0);
  printf("%d", cudaMemcpy(host, out, sizeof host, cudaMemcpyDefault));
  for (int value : host) printf(" %d", value);
}
"""
TABLES = r"""
struct Rows { float **rows; int *count; };
__global__ void gather(const Rows *table) {
  table->rows[blockIdx.x][atomicAdd(table->count, 1)] = 0;
}
"""
POLYNOMIALS = r"""
#include <cstdio>
__constant__ char crowd[CROWD];
__global__ void curve(double *x) { x[threadIdx.x] = exp(x[threadIdx.x] + crowd[threadIdx.x]); }

int main() {
  double *x;
  cudaMallocHost(&x, 256);
  for (int i = 0; i < 32; i++) x[i] = i / 3. - 5;
  curve<<<1, 32>>>(x);
  printf("%d", cudaDeviceSynchronize());
  for (int i = 0; i < 32; i++) printf(" %a", x[i]);
}
"""


def test_a_tile_access_names_its_memory_if_that_is_certain(shim, tmp_path):
    (tmp_path / "tiles.cu").write_text(TILES)
    shim(*FROM_SOURCE, "-ptx", "tiles.cu")
    accesses = re.findall(r"wmma\.(?:load|store)\.(\w)(\S*)", (tmp_path / "tiles.ptx").read_text())
    spaces = {matrix: re.findall("shared|global", rest) for matrix, rest in accesses}
    assert spaces == {"a": ["shared"], "b": [], "d": ["global"]}


def test_an_atomic_names_its_memory_if_that_is_certain(shim, tmp_path):
    (tmp_path / "atomics.cu").write_text(ATOMICS)
    shim(*FROM_SOURCE, "-ptx", "atomics.cu")
    spaces = re.findall(r"\batom\.(shared|global|)", (tmp_path / "atomics.ptx").read_text())
    assert spaces == ["shared", "shared", "global", "", "global", "global", "shared"]


def test_loaded_pointers_are_as_well_placed_as_nvccs(shim, tmp_path):
    (tmp_path / "tables.cu").write_text(TABLES)
    shim(*FROM_SOURCE, "-ptx", "tables.cu")
    spaces = re.findall(r"\b(?:ld|st|atom)\.(\w+)", (tmp_path / "tables.ptx").read_text())
    assert set(spaces) == {"param", "global"}


@pytest.mark.parametrize(
    ("flags", "is_pooled"),
    [
        (["-DCROWD=32"], True),
        (["-DCROWD=65536"], False),
        (["-DCROWD=32", "-rdc=true"], False),
        (["-DCROWD=32", "--nvshim-opt=2"], False),
    ],
)
def test_double_literals_are_pooled_where_there_is_room(shim, tmp_path, flags, is_pooled):
    (tmp_path / "curve.cu").write_text(POLYNOMIALS)
    shim(*FROM_SOURCE, *flags, "-ptx", "curve.cu")
    assert ("ld.const.b64" in (tmp_path / "curve.ptx").read_text()) == is_pooled


@pytest.mark.parametrize("source", [TILES, ATOMICS, POLYNOMIALS], ids=["tiles", "atomics", "exp"])
def test_the_results_are_nvccs(source, tmp_path, on_gpu, nvccs_output, shim, runnable):
    (tmp_path / "main.cu").write_text(source)
    shim(*FROM_SOURCE, *runnable, "-DCROWD=32", "main.cu", "-o", "shim")
    expected = nvccs_output("-arch=sm_90", "-DCROWD=32", "main.cu").stdout
    assert expected.startswith("0 ")
    assert on_gpu("./shim").stdout == expected
