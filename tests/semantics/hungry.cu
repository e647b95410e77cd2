// Code on which the tuned pipeline, left alone, spends more registers and stack than nvcc.
__device__ __forceinline__ void work(float *out, const float *in, int n) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum += in[i * 1024 + threadIdx.x] * in[i];
  out[threadIdx.x] = sum;
}

__noinline__ __device__ double dot(const double *a, const double *b, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__noinline__ __device__ int walk(const int *steps, int n) {
  int sum = 0;
  for (int i = 0; i < steps[n]; i++) sum += steps[i] * steps[n + i];
  return n ? sum ^ walk(steps, n - 1) * steps[n] : 1;
}

static __noinline__ __device__ int peek(int *flag) { return atomicOr(flag, 0); }

extern "C" {
__global__ void __launch_bounds__(512) waits_bounded(float *out, const float *in, int n, int *flag) {
  work(out, in, n);
  while (*(volatile int *)flag < n) {}
}

__global__ void waits_in_callee(float *out, const float *in, int n, int *flag) {
  work(out, in, n);
  while (peek(flag) < n) {}
}

__global__ void counts(float *out, const float *in, int n, int *flag) {
  work(out, in, n);
  for (int i = threadIdx.x; i < n; i += blockDim.x) atomicAdd(flag + i, 1);
}

__global__ void rows(double *out, const double *a, int n) { out[threadIdx.x] = dot(a, out, n); }

__global__ void recurses(int *out, int n) { *out = fibonacci(n) + walk(out, n); }
}

#ifdef COOPERATIVE
void start(void **arguments) { cudaLaunchCooperativeKernel((void *)counts, 1, 1, arguments); }
#endif
