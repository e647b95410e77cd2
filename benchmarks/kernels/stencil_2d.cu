// A five-point Jacobi step.
#include "bench.h"

__global__ void jacobi(const float *in, float *out, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
  int i = y * width + x;
  out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
}

int main() {
  const int n = 2048;
  Array<float> in(n * n, random_unit), out(n * n);
  repeat(50, [&] { jacobi<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(in, out, n, n); });
  out.download();
  for (int y = 1; y < n - 1; y += 7)
    for (int i = y * n + 1; i < (y + 1) * n - 1; i++)
      expect(out[i], 0.2 * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]), 1e-5);
  return passed();
}
