// A work-efficient exclusive scan of each 512-item segment, in shared memory.
#include "bench.h"

const int segment = 512;

__global__ void scan_segments(const int *in, int *out) {
  __shared__ int tree[segment];
  int t = threadIdx.x, base = blockIdx.x * segment, step = 1;
  tree[2 * t] = in[base + 2 * t];
  tree[2 * t + 1] = in[base + 2 * t + 1];
  for (int active = segment / 2; active > 0; active /= 2, step *= 2) {
    __syncthreads();
    if (t < active) tree[step * (2 * t + 2) - 1] += tree[step * (2 * t + 1) - 1];
  }
  if (t == 0) tree[segment - 1] = 0;
  for (int active = 1; active < segment; active *= 2) {
    step /= 2;
    __syncthreads();
    if (t < active) {
      int left = step * (2 * t + 1) - 1, right = step * (2 * t + 2) - 1, carried = tree[left];
      tree[left] = tree[right];
      tree[right] += carried;
    }
  }
  __syncthreads();
  out[base + 2 * t] = tree[2 * t];
  out[base + 2 * t + 1] = tree[2 * t + 1];
}

int main() {
  const int n = 1 << 22;
  Array<int> in(n, [] { return random_bits() % 100; }), out(n);
  repeat(30, [&] { scan_segments<<<n / segment, segment / 2>>>(in, out); });
  out.download();
  for (int i = 0; i < n; i++) expect(out[i], i % segment ? out[i - 1] + in[i - 1] : 0);
  return passed();
}
