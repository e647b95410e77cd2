// A matrix transpose through a padded tile.
#include "bench.h"

__global__ void flip(const float *in, float *out, int n) {
  __shared__ float square[32][33];
  int x = blockIdx.x * 32, y = blockIdx.y * 32;
  for (int j = threadIdx.y; j < 32; j += blockDim.y) square[j][threadIdx.x] = in[(y + j) * n + x + threadIdx.x];
  __syncthreads();
  for (int j = threadIdx.y; j < 32; j += blockDim.y) out[(x + j) * n + y + threadIdx.x] = square[threadIdx.x][j];
}

int main() {
  const int n = 3072;
  Array<float> in(n * n, random_unit), out(n * n);
  repeat(30, [&] { flip<<<dim3(n / 32, n / 32), dim3(32, 8)>>>(in, out, n); });
  out.download();
  for (int i = 0; i < n * n; i += 97) expect(out[i], in[i % n * n + i / n]);
  return passed();
}
