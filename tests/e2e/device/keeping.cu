// Kernels that keep nvcc's PTX beside others, with all that they can share.
#include <cassert>
#include <cstdio>

__device__ int launches;
__constant__ float scale[2] = {2, 3};
extern __shared__ float dynamic[];

static __device__ __noinline__ float weigh(float x, int i) { return x * scale[i & 1] + launches; }

extern "C" __global__ void tensor(float *out, int n) {
  __shared__ float tile[32];
  assert(n > 0);
  unsigned ones = 0x3c003c00;  // two halves
  float d[4] = {};
  for (int i = 0; i < n; i++)
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4}, {%4}, "
        "{%0,%1,%2,%3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(ones));
  tile[threadIdx.x] = d[0], dynamic[threadIdx.x] = d[3];
  __syncthreads();
  out[threadIdx.x] = weigh(tile[31 - threadIdx.x] + dynamic[threadIdx.x ^ 1], 0);
  __syncthreads();
  if (threadIdx.x == 0) launches++;
}

#ifndef ALONE
extern "C" __global__ void plain(float *out, int n) {
  int above = 0;
  for (int i = 0; i < n; i++) {
    if (out[i] < 0) continue;
    above += out[i] > 1;
  }
  dynamic[threadIdx.x] = above;
  __syncthreads();
  out[32 + threadIdx.x] = weigh(dynamic[31 - threadIdx.x], 1);
}

// Unrolled, it needs far more registers than nvcc's.
static __device__ __noinline__ void complain(int t) { printf("thread %d has no input\n", t); }

extern "C" __global__ void hungry(float *out, const float *in, int n) {
  int t = blockIdx.x * blockDim.x + threadIdx.x;
  if (n <= 0) complain(t);
  float state[32];
  for (int j = 0; j < 32; j++) state[j] = 0;
  for (int i = 0; i < n; i++) {
    float v = in[i * n + t];
    for (int j = 0; j < 32; j++) state[j] = state[j] * v + in[j * n + i];
  }
  float sum = 0;
  for (int j = 0; j < 32; j++) sum = sum * state[j] + 1;
  out[t] = sum * 2;
}

int main() {
  float *out, got[64] = {};
  cudaMalloc(&out, sizeof got);
  tensor<<<1, 32, 128>>>(out, 2);
  plain<<<1, 32, 128>>>(out, 32);
  cudaMemcpy(got, out, sizeof got, cudaMemcpyDeviceToHost);
  printf("%g %g\n", got[5], got[37]);
}
#endif
