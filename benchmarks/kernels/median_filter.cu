// A 5 by 5 median filter that selects within a local array.
#include "bench.h"

__host__ __device__ float median(const float *image, int x, int y, int width) {
  float window[25];
  for (int j = 0; j < 5; j++)
    for (int i = 0; i < 5; i++) window[5 * j + i] = image[(y + j) * width + x + i];
  for (int i = 0; i <= 12; i++)
    for (int j = i + 1; j < 25; j++) {
      float low = fminf(window[i], window[j]);
      window[j] = fmaxf(window[i], window[j]);
      window[i] = low;
    }
  return window[12];
}

__global__ void denoise(const float *image, float *out, int width) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x + 5 <= width && y + 5 <= width) out[y * width + x] = median(image, x, y, width);
}

int main() {
  const int n = 2048;
  Array<float> image(n * n, random_unit), out(n * n);
  repeat(10, [&] { denoise<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(image, out, n); });
  out.download();
  for (int y = 0; y + 5 <= n; y += 31)
    for (int x = 0; x + 5 <= n; x += 17) expect(out[y * n + x], median(image.host.data(), x, y, n));
  return passed();
}
