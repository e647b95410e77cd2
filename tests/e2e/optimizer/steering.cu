__device__ int total;
__device__ __noinline__ int ticket() {
  static int issued[2];
  return issued[0]++ + issued[1]--;
}
__device__ __noinline__ float twice(float x) { return 2 * x; }
__device__ __noinline__ float half(float x) { return x / 2; }
__device__ float (*chosen)(float) = half;

__device__ float staged(float x) {
  __shared__ float tile[128];
  tile[threadIdx.x] = x;
  __syncthreads();
  return tile[127 - threadIdx.x];
}

extern "C" __global__ void first(float *out, const float *in, int n) {
  float sum = 0;
  for (int i = 0; i < n; ++i) sum += in[i * 128 + threadIdx.x];
  out[threadIdx.x] = staged(sum);
}

extern "C" __global__ void second(float *out, const float *in, int n) {
  float sum = 1;
  for (int i = 0; i < n; ++i) sum *= in[i * 128 + threadIdx.x];
  out[threadIdx.x] = staged(sum);
}

extern "C" __global__ void writer(int *out) {
  chosen = twice;
  total = ticket();
}

extern "C" __global__ void reader(int *out) { *out = (chosen == twice) + chosen(total) + ticket(); }

extern "C" __global__ void series(double *p) {
  double x = *p;
  *p = (((((0.1 * x + 0.2) * x + 0.3) * x + 0.7) * x + 0.9) * x + 1.1) * x + 1.3;
}

extern "C" __global__ void rolled(float *p, int n) {
#pragma unroll 1
  for (int i = 0; i < n; ++i) p[i] += p[n];
}

extern "C" __global__ void near_miss(float *p, int n) {
#pragma unroll 1
  for (int i = threadIdx.x; i < n; i += blockDim.x) p[i] = 2;
}
