// A 25-point wave-equation stencil; each thread marches along z.
#include "bench.h"

const int radius = 4;

__host__ __device__ float laplacian(const float *u, int i, int n) {
  const float weights[radius + 1] = {-8.54f, 1.6f, -0.2f, 0.0254f, -0.0018f};
  float sum = weights[0] * u[i];
  for (int r = 1; r <= radius; r++)
    sum += weights[r] *
           (u[i + r] + u[i - r] + u[i + r * n] + u[i - r * n] + u[i + r * n * n] + u[i - r * n * n]);
  return sum;
}

__global__ void wave(const float *u, float *next, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < radius || y < radius || x >= n - radius || y >= n - radius) return;
  for (int z = radius + blockIdx.z; z < n - radius; z += gridDim.z) {
    int i = (z * n + y) * n + x;
    next[i] = 2 * u[i] + 0.1f * laplacian(u, i, n);
  }
}

int main() {
  const int n = 192;
  Array<float> u(n * n * n, random_unit), next(n * n * n);
  repeat(20, [&] { wave<<<dim3(n / 32, n / 8, 16), dim3(32, 8)>>>(u, next, n); });
  next.download();
  for (int z = radius; z < n - radius; z++)
    for (int y = radius; y < n - radius; y++) {
      int i = (z * n + y) * n + radius + (y + z) % (n - 2 * radius);
      expect(next[i], 2 * u[i] + 0.1 * laplacian(u.host.data(), i, n), 1e-5);
    }
  return passed();
}
