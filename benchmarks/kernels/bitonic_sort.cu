// A bitonic sort of each 1024-item segment, in shared memory.
#include "bench.h"

const int run = 1024;

__global__ void sort_runs(const uint32_t *in, uint32_t *out) {
  __shared__ uint32_t keys[run];
  for (int i = threadIdx.x; i < run; i += run / 2) keys[i] = in[blockIdx.x * run + i];
  for (int size = 2; size <= run; size *= 2)
    for (int stride = size / 2; stride > 0; stride /= 2) {
      __syncthreads();
      int low = 2 * threadIdx.x - (threadIdx.x & (stride - 1));
      uint32_t a = keys[low], b = keys[low + stride];
      if ((a > b) == ((low & size) == 0)) keys[low] = b, keys[low + stride] = a;
    }
  __syncthreads();
  for (int i = threadIdx.x; i < run; i += run / 2) out[blockIdx.x * run + i] = keys[i];
}

int main() {
  const int n = 1 << 22;
  Array<uint32_t> in(n, random_bits), out(n);
  repeat(20, [&] { sort_runs<<<n / run, run / 2>>>(in, out); });
  out.download();
  for (int base = 0; base < n; base += 37 * run) {
    std::sort(&in[base], &in[base] + run);
    for (int i = base; i < base + run; i++) expect(out[i], in[i]);
  }
  return passed();
}
