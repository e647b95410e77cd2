// Valid code in shapes that a reader or a transform may not expect.
struct Rows {
  int cells[2][4];
  __device__ int (&row(int i))[4] { return cells[i]; }
  __device__ int first() { return cells[0][0]; }
};

extern __shared__ int dynamic[];
__constant__ int fixed[3][32];

__device__ __noinline__ int *choose(int which, int *a, int *b, int *c) {
  switch (which) {
    case 0: return a;
    case 1: return b;
    case 2: return c;
    case 3: return dynamic;
  }
  return nullptr;
}

extern "C" {
__global__ void array_result(int *out, Rows *rows) { *out = rows->row(*out)[1] + rows->first(); }

__global__ void among_arrays(int *out, int which) {
  __shared__ int a[32], b[32], c[32];
  int t = threadIdx.x;
  const int *chosen = a, *listed[] = {a, b + 1, fixed[1], dynamic};
  a[t] = 1, b[t] = 2, c[t] = 3;
  __syncthreads();
  switch (which) {
    case 0: chosen = c; break;
    case 1: chosen = b + 1; break;
    case 2: chosen = fixed[2]; break;
    case 3: chosen = dynamic; break;
  }
  out[t] = chosen[t / 2] + listed[which][t / 2] + choose(which, a, b, c)[t / 2];
}
}
