// Layer normalisation, one warp for each row.
#include "bench.h"

__device__ float warp_sum(float value) {
  for (int mask = 16; mask > 0; mask /= 2) value += __shfl_xor_sync(~0u, value, mask);
  return value;
}

__global__ void normalize(const float *__restrict__ in, const float *__restrict__ gain, float *__restrict__ out, int width) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  const float *x = in + row * width;
  float mean = 0, variance = 0;
  for (int i = lane; i < width; i += 32) mean += x[i];
  mean = warp_sum(mean) / width;
  for (int i = lane; i < width; i += 32) variance += (x[i] - mean) * (x[i] - mean);
  float scale = rsqrtf(warp_sum(variance) / width + 1e-5f);
  for (int i = lane; i < width; i += 32) out[row * width + i] = (x[i] - mean) * scale * gain[i];
}

int main() {
  const int rows = 4096, width = 1536;
  Array<float> in(rows * width, random_unit), gain(width, random_unit), out(rows * width);
  repeat(30, [&] { normalize<<<rows / 4, 128>>>(in, gain, out, width); });
  out.download();
  for (int base = 0; base < rows * width; base += 17 * width) {
    double mean = 0, variance = 0;
    for (int i = 0; i < width; i++) mean += in[base + i] / width;
    for (int i = 0; i < width; i++) variance += pow(in[base + i] - mean, 2) / width;
    for (int i = 0; i < width; i++)
      expect(out[base + i], (in[base + i] - mean) / sqrt(variance + 1e-5) * gain[i], 1e-4);
  }
  return passed();
}
