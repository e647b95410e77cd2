// ptxas moves these loads above the barrier in nvcc's build, but not in every such kernel.
#include "../../fixtures/cases/expect.h"

// The second block reads through `in` what the first has written through `out`.
extern "C" __global__ void read_after_wait(int *out, const int *__restrict__ in, int *flag) {
  int t = threadIdx.x;
  if (blockIdx.x == 0) {
    for (int i = 0; i < 4; i++) out[32 + 4 * t + i] = i;
    __threadfence();
    __syncthreads();
    if (t == 0) atomicExch(flag, 1);
    return;
  }
  if (t == 0) while (!atomicAdd(flag, 0)) {}
  __syncthreads();
  out[t] = in[32 + t] + in[64 + t] + in[96 + t] + in[128 + t] + __ldg(out + 33) - 1;
}

int main() {
  int *a = on_device(160, 1);
  read_after_wait<<<2, 32>>>(a, a, on_device(1, 0));
  return expect(a, {0, 4, 8, 12});
}
