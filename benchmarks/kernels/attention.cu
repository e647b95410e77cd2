// Attention with a running softmax: one thread for each query, keys and values in shared tiles.
#include "bench.h"

const int width = 32, keys_in_tile = 64;

__global__ void attend(const float *q, const float *k, const float *v, float *out, int length) {
  __shared__ float keys[keys_in_tile][width], values[keys_in_tile][width];
  int head = blockIdx.y * length * width, row = head + (blockIdx.x * blockDim.x + threadIdx.x) * width;
  float query[width], sum[width] = {}, largest = -INFINITY, total = 0;
  for (int d = 0; d < width; d++) query[d] = q[row + d] * rsqrtf(width);
  for (int start = 0; start < length; start += keys_in_tile) {
    __syncthreads();
    for (int i = threadIdx.x; i < keys_in_tile * width; i += blockDim.x) {
      keys[i / width][i % width] = k[head + start * width + i];
      values[i / width][i % width] = v[head + start * width + i];
    }
    __syncthreads();
    for (int j = 0; j < keys_in_tile; j++) {
      float score = 0;
      for (int d = 0; d < width; d++) score += query[d] * keys[j][d];
      float top = fmaxf(largest, score), fade = expf(largest - top), weight = expf(score - top);
      largest = top;
      total = total * fade + weight;
      for (int d = 0; d < width; d++) sum[d] = sum[d] * fade + weight * values[j][d];
    }
  }
  for (int d = 0; d < width; d++) out[row + d] = sum[d] / total;
}

int main() {
  const int heads = 64, length = 1024, n = heads * length * width;
  Array<float> q(n, random_signed), k(n, random_signed), v(n, random_signed), out(n);
  repeat(10, [&] { attend<<<dim3(length / 128, heads), 128>>>(q, k, v, out, length); });
  out.download();
  for (int sample = 0; sample < 200; sample++) {
    int at = random_bits() % n, row = at / width * width, head = at / (length * width) * length * width;
    double total = 0, sum = 0;
    for (int j = head; j < head + length * width; j += width) {
      double score = 0;
      for (int d = 0; d < width; d++) score += q[row + d] * k[j + d];
      total += exp(score / sqrt(width));
      sum += exp(score / sqrt(width)) * v[j + at % width];
    }
    expect(out[at], sum / total, 1e-4);
  }
  return passed();
}
