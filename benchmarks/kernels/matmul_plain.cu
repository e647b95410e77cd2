// A matrix product with one thread for each result and no tiling.
#include "product.h"

__global__ void multiply(const float *a, const float *b, float *c, int n) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= n || column >= n) return;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

int main() {
  const int n = 1024;
  Array<float> a(n * n, random_signed), b(n * n, random_signed), c(n * n);
  repeat(10, [&] { multiply<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(a, b, c, n); });
  expect_product(a, b, c, n);
  return passed();
}
