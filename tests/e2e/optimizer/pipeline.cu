// One kernel for each thing that the pipeline should do.
extern "C" {

__global__ void wide(const float4 *in, float4 *out) {
  __shared__ float4 staged[64];
  float4 v = in[threadIdx.x];
  staged[threadIdx.x] = {v.w, v.z, v.y, v.x};
  __syncthreads();
  out[threadIdx.x] = staged[63 - threadIdx.x];
}

struct Large {
  float4 parts[100];
};

__global__ void large_copy(const Large *in, Large *out) { out[threadIdx.x] = in[threadIdx.x]; }

__global__ void sum(const float *in, float *out, int n) {
  float total = 0;
  for (int i = 0; i < n; i++) total += in[threadIdx.x + i * 32];
  out[threadIdx.x] = total;
}

__global__ void rolled(const float *in, float *out, int n) {
  float total = 0;
#pragma unroll 1
  for (int i = 0; i < n; i++) total += in[threadIdx.x + i * 32];
  out[threadIdx.x] = total;
}

__global__ void unmet_pragma(const int *next, int *out) {
#pragma unroll
  for (int i = next[0]; i; i = next[i]) __syncthreads();
  *out = 1;
}

__global__ void huge_pragma(float *x) {
#pragma unroll
  for (int i = 0; i < 100000; i++) x[i & 7] += x[8];
}

__global__ void grid_stride(const float *in, float *out, int n) {
  float total = 0;
  for (int i = threadIdx.x; i < n; i += gridDim.x * blockDim.x) total += in[i];
  out[threadIdx.x] = total;
}

__global__ void row(const float *in, float *out) {
  const float *own = in + 4 * threadIdx.x;
  out[threadIdx.x] = own[0] + own[1] + own[2] + own[3];
}

__global__ void window(const float *in, float *out) {
  const float *own = in + threadIdx.x;
  out[threadIdx.x] = own[0] + own[1] + own[2] + own[3];
}

__global__ void late_load(const float *in, float *out) { *out = sinf(in[0]) / in[8] + in[16]; }

__global__ void set_bits(unsigned v, int *out) {
  int count = 0;
  for (; v; count++) v &= v - 1;
  *out = count;
}

__global__ void array(const unsigned *in, unsigned *out) {
  unsigned w[96];
  for (int i = 0; i < 8; i++) w[i] = in[i];
  for (int i = 8; i < 96; i++) w[i] = (w[i - 8] ^ w[i - 3]) * 5 + (w[i - 1] >> 3);
  *out = w[95];
}

__global__ void twice(const float *in, float *out) {
  float x = in[0];
  out[0] = sinf(x) + 1;
  out[1] = sinf(x) * 3;
}

__global__ void scale(const float *in, float *out, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = 2 * in[i];
}

__global__ void rank(const float *in, int *out, float limit, int last) {
  int i = threadIdx.x;
  out[i] = i + (in[i] > limit || (in[i] == limit && i <= last));
}

__global__ void tally(const char *in, char *out) {
  char counts[16] = {};
  counts[in[0]]++;
  *out = counts[in[1]];
}

__constant__ int table[256];
__global__ void table_sum(int *out) {
  int total = 0;
  for (int i = 0; i < 256; i++) total += table[i] ^ total >> 3;
  *out = total;
}

__global__ void choose(int *out, int which) {
  switch (which) {
    case 0: out[1] = 5; break;
    case 1: out[3]++; break;
    case 2: out[4] *= 3; break;
    case 3: out[7] ^= 9; break;
    case 4: out[9] -= out[2]; break;
  }
}

__global__ void blend(const float *in, float *out, int n, int mode) {
#pragma unroll 1
  for (int i = threadIdx.x; i < n; i += 32) {
    if (mode) out[i] += in[i];
    else out[i + n] = 1;
  }
}

__global__ void below_zero(float *x) { x[0] = fabsf(x[1]) < 0 ? x[2] : 5; }
__global__ void magnitude(float *x) { x[0] = fabsf(x[1]); }
__global__ void fused(float *x) { x[0] = x[1] * x[2] + x[3]; }
__global__ void is_zero(int *x) { x[0] = __int_as_float(x[1]) == 0.f; }
__global__ void quotient(float *x) { x[0] = x[1] / x[2]; }
__global__ void inverse_root(float *x) { x[0] = 1.f / sqrtf(x[1]); }
__global__ void neighbours(const int *in, int *out, int i) { *out = in[i - 1] + in[i + 1]; }

__global__ void hash_is_negative(const unsigned char *text, int *out) {
  int hash = 1;
  for (int i = 0; i < 9; i++) hash = hash * 131 + text[i];
  *out = hash < 0;
}
}
