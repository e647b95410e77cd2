// A half-precision matrix product on tensor cores; each warp makes 32 by 32 results.
#include <mma.h>

#include "product.h"

namespace wmma = nvcuda::wmma;

__global__ void multiply_halves(const half *a, const half *b, float *c, int n) {
  int row = (blockIdx.y * blockDim.y + threadIdx.y) * 32;
  int column = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 32;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a_part[2];
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> b_part[2];
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum[2][2];
  for (int i = 0; i < 4; i++) wmma::fill_fragment(sum[i / 2][i % 2], 0.f);
  for (int k = 0; k < n; k += 16) {
    for (int i = 0; i < 2; i++) {
      wmma::load_matrix_sync(a_part[i], a + (row + 16 * i) * n + k, n);
      wmma::load_matrix_sync(b_part[i], b + k * n + column + 16 * i, n);
    }
    for (int i = 0; i < 2; i++)
      for (int j = 0; j < 2; j++) wmma::mma_sync(sum[i][j], a_part[i], b_part[j], sum[i][j]);
  }
  for (int i = 0; i < 2; i++)
    for (int j = 0; j < 2; j++)
      wmma::store_matrix_sync(c + (row + 16 * i) * n + column + 16 * j, sum[i][j], n, wmma::mem_row_major);
}

int main() {
  const int n = 2048;
  Array<half> a(n * n, random_signed), b(n * n, random_signed);
  Array<float> c(n * n);
  repeat(10, [&] { multiply_halves<<<dim3(n / 64, n / 128), dim3(64, 4)>>>(a, b, c, n); });
  expect_product(a, b, c, n);
  return passed();
}
