// An image convolution whose filter size is known only at run time.
#include "bench.h"

__host__ __device__ float filtered(const float *image, const float *filter, int x, int y, int width, int size) {
  float sum = 0;
  for (int j = 0; j < size; j++)
    for (int i = 0; i < size; i++) sum += image[(y + j) * width + x + i] * filter[j * size + i];
  return sum;
}

__global__ void convolve(const float *image, const float *filter, float *out, int width, int size) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x + size <= width && y + size <= width) out[y * width + x] = filtered(image, filter, x, y, width, size);
}

int main() {
  const int n = 1536, size = 11;
  Array<float> image(n * n, random_unit), filter(size * size, random_signed), out(n * n);
  repeat(20, [&] { convolve<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(image, filter, out, n, size); });
  out.download();
  for (int y = 0; y + size <= n; y += 13)
    for (int x = 0; x + size <= n; x += 5)
      expect(out[y * n + x], filtered(image.host.data(), filter.host.data(), x, y, n, size), 1e-4);
  return passed();
}
