// A to H are names and TEXT is a string. None of them may change the code.
#include <cstdio>

__device__ char note[256] = TEXT;
void unused() { puts(TEXT); }

struct Table { int *items; };

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

extern "C" {
__global__ void streams(float *out, const float *A) { out[INDEX] = 2 * A[INDEX]; }

__global__ void strength(float *out, const float *in, int n, int step) {
  for (int i = 0; i < n; i++) out[i * step + threadIdx.x] = in[i * step * 3 + threadIdx.x] + note[i];
}

__global__ void pointers(int *out, const Table *table, int B, int C) {
  out[B] = table->items[C];
}

__global__ void branches(int *out, int D, int x, int y) {
  int r = x;
  if (*out > 0) r = y;
  else if (out[1] > 3) r = min(D, y) + 1;
  out[2] = r;
}

__global__ void overtakes(int *E, int *F, const int *in, int x) {
  int t = threadIdx.x, first = in[t];
  if (first > 0) E[t * x] = first;
  if (first > 5) F[t + x] = first;
  E[-1] = in[t + 64];
}

__global__ void weights(float *out, int n, float G) {
  float H = *out;
  for (int i = 0; i < n; i++) H = __fmaf_rn(H, H, G), H = __fmaf_rn(H, G, H), H = __fmaf_rn(G, H, G);
  *out = H;
}

__global__ void lengthy(int *out, int LONG) {
  __shared__ int tile[256];
#pragma unroll
  for (int i = 0; i < 24; i++) tile[threadIdx.x + i] = out[i] * LONG, LONG += tile[i * LONG & 255];
  *out = LONG;
}
}
