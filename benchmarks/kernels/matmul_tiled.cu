// A matrix product with tiles in shared memory and a 4 by 4 block of results in each thread.
#include "product.h"

const int tile = 64, depth = 16, part = 4;

__global__ void multiply_tiles(const float *a, const float *b, float *c, int n) {
  __shared__ float a_tile[depth][tile], b_tile[depth][tile];
  int t = threadIdx.x, x = t % 16 * part, y = t / 16 * part;
  int top = blockIdx.y * tile, left = blockIdx.x * tile;
  float sum[part][part] = {};
  for (int start = 0; start < n; start += depth) {
    for (int i = t; i < tile * depth; i += 256) {
      a_tile[i % depth][i / depth] = a[(top + i / depth) * n + start + i % depth];
      b_tile[i / tile][i % tile] = b[(start + i / tile) * n + left + i % tile];
    }
    __syncthreads();
    for (int k = 0; k < depth; k++)
      for (int i = 0; i < part; i++)
        for (int j = 0; j < part; j++) sum[i][j] += a_tile[k][y + i] * b_tile[k][x + j];
    __syncthreads();
  }
  for (int i = 0; i < part; i++)
    for (int j = 0; j < part; j++) c[(top + y + i) * n + left + x + j] = sum[i][j];
}

int main() {
  const int n = 2048;
  Array<float> a(n * n, random_signed), b(n * n, random_signed), c(n * n);
  repeat(10, [&] { multiply_tiles<<<dim3(n / tile, n / tile), 256>>>(a, b, c, n); });
  expect_product(a, b, c, n);
  return passed();
}
