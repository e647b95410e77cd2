// </script><img src=x onerror="document.title = 'ran'"> café
#include <cuda_runtime.h>

__device__ float squared(float x) {
  return x * x + __ldg((const float *)8);  // helper
}

__device__ __noinline__ float apart(float x) {
  return x * 17.5f;  // callee
}

__global__ void rows(const float *in, float *out, int count) {
  float sum = 0;
#pragma unroll 1
  for (int i = 0; i < count; i++) {  // loop
    sum += squared(in[i]);  // inlining
  }
  float kept[8];
  for (int i = 0; i < 8; i++) kept[i] = in[8 * threadIdx.x + i];  // vectors
  for (int i = 0; i < 8; i++) sum += kept[i];
  out[threadIdx.x] = apart(sum);
}

__global__ void __launch_bounds__(32) copied(float *out, const float *in) {
  __shared__ float tile[4096];
  unsigned to = __cvta_generic_to_shared(tile + threadIdx.x);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(in));
  __syncthreads();
  atomicAdd(out, tile[threadIdx.x ^ 1]);  // kept
}
