// Kernels that stream through arrays. Each takes the same arguments, and sizes of up to `n` cubed.
#define KERNEL extern "C" __global__ void
#define ARGUMENTS float *out, const float *a, const float *b, int n

KERNEL guarded(ARGUMENTS) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n * n) out[i] = a[i] + b[i];
}

KERNEL backwards(ARGUMENTS) {
  long i = n * n - 1 - long(blockIdx.x * blockDim.x + threadIdx.x);
  if (i >= 0) out[i] = i % 3 && i > n ? a[i] : 0;
}

KERNEL grid_stride(ARGUMENTS) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n * n; i += gridDim.x * blockDim.x)
    out[i] = a[i] * b[i];
}

KERNEL plane(ARGUMENTS) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= n || y >= n) return;
  out[y * n + x] = a[(y - 1) * n + x - 1] + b[x];
}

KERNEL volume(ARGUMENTS) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, z = blockIdx.z;
  if (x < n && (y < n / 2 || z < y) && y < n && z < n) out[x] = a[(z * n + y) * n + x];
}

KERNEL data_decides(ARGUMENTS) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n * n && a[i] > 1) out[i] = b[i];
}

KERNEL after_a_search(ARGUMENTS) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, skip = 0;
  do skip++;
  while (b[skip] > 1 || skip < 5);
  if (i < n * n) out[i] = a[i + skip];
}

KERNEL gather(ARGUMENTS) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = a[i * n] + b[__float_as_int(a[i * n])];
}
