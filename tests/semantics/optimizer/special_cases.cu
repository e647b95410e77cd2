// Kernels that get a second body, early loads or rewritten PTX. Prints a hash of each result.
#include <cstdio>

constexpr int SIZE = 1 << 16;

template <class T> __device__ T split(T index, T rows, T columns) {
  return index / columns % rows * 1000003 + index % columns * 101 + index / (rows * columns);
}

struct Shape {
  int rows, columns;
};

extern "C" {

__global__ void split_signed(const int *in, int *out, int rows, int columns) {
  out[threadIdx.x] = split(in[threadIdx.x], rows, columns);
}

__global__ void split_unsigned(const int *in, int *out, int rows, int columns) {
  out[threadIdx.x] = split<unsigned>(in[threadIdx.x], rows, columns);
}

__global__ void split_wide(const int *in, int *out, int rows, int columns) {
  out[threadIdx.x] = split<long long>(in[threadIdx.x] * 99991ll, rows, columns) >> 5;
}

__global__ void split_record(const int *in, int *out, Shape shape) {
  out[threadIdx.x] = split(in[threadIdx.x], shape.rows, shape.columns) % int(blockDim.x);
}

__global__ void split_by_data(const int *in, int *out, int, int) {
  out[threadIdx.x] = in[threadIdx.x] / (in[threadIdx.x + 1] | 2);
}

__global__ void matches(const int *in, int *out, int rows, int columns) {
  auto text = reinterpret_cast<const char *>(in);
  int best = 0;
  for (int i = 0; i < rows; i++) {
    int same = 0;
    for (int j = 0; j < columns; j++) same += (text[int(threadIdx.x) + j] & 3) == (text[i + j] & 3);
    best = max(best, same);
  }
  out[threadIdx.x] = best;
}

__global__ void cube(const int *in, int *out, int, int) {
  int at = (threadIdx.z * 8 + threadIdx.y) * 64 + threadIdx.x;
  out[(threadIdx.z * 8 + threadIdx.y) * 8 + threadIdx.x] = in[in[at] & 1023];
}

__global__ void own_row(const int *in, int *out, int rows, int columns) {
  int total = 0;
  for (int j = 0; j < columns; j++) total = total * 7 + in[int(threadIdx.x) * 200 + j];
  out[threadIdx.x] = total;
}

__global__ void own_column(const int *in, int *out, int rows, int columns) {
  int total = 0;
  for (int j = 0; j < columns; j++) total = total * 7 + in[j * 256 + int(threadIdx.x)];
  out[threadIdx.x] = total;
}
}

int main() {
  static int host[SIZE];
  unsigned state = 1;
  for (int &each : host) each = state = state * 1664525 + 1013904223, each >>= state >> 27;
  int *in, *out;
  cudaMalloc(&in, sizeof host), cudaMalloc(&out, 1024);
  cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
  auto report = [&] {
    unsigned hash = 0, results[256];
    cudaError_t status = cudaMemcpy(results, out, 1024, cudaMemcpyDeviceToHost);
    for (unsigned each : results) hash = hash * 31 + each;
    printf("%s %08x\n", cudaGetErrorName(status), hash);
  };
  for (int rows : {1, 2, 3, 64, -4})
    for (int columns : {1, 8, 11, 128, -2}) {
      for (auto kernel : {split_signed, split_unsigned, split_wide, split_by_data, matches, own_row, own_column})
        kernel<<<1, 256>>>(in, out, rows, columns), report();
      split_record<<<1, 128 + 3 * (rows == 2)>>>(in, out, {rows, columns}), report();
    }
  cube<<<1, dim3(8, 8, 4)>>>(in, out, 0, 0), report();
}
