// A dot product: a grid-stride loop, warp shuffles, and one atomic for each block.
#include "bench.h"

__global__ void dot(const float *a, const float *b, float *result, int n) {
  __shared__ float partial[32];
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += a[i] * b[i];
  for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(~0u, sum, offset);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  sum = threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : 0;
  for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(~0u, sum, offset);
  if (threadIdx.x == 0) atomicAdd(result, sum);
}

int main() {
  const int n = 1 << 24;
  Array<float> a(n, random_unit), b(n, random_unit), result(1);
  repeat(30, [&] {
    result.upload();
    dot<<<512, 256>>>(a, b, result, n);
  });
  result.download();
  double want = 0;
  for (int i = 0; i < n; i++) want += a[i] * b[i];
  expect(result[0], want, 1e-4);
  return passed();
}
