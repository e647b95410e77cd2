// A sparse matrix in compressed rows times a vector, one thread for each row.
#include "bench.h"

__global__ void spmv(const int *starts, const int *columns, const float *values, const float *x, float *y, int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int i = starts[row]; i < starts[row + 1]; i++) sum += values[i] * x[columns[i]];
  y[row] = sum;
}

int main() {
  const int rows = 1 << 18;
  int next = 0;
  Array<int> starts(rows + 1, [&] { return std::exchange(next, next + 8 + random_bits() % 48); });
  Array<int> columns(starts[rows], [] { return random_bits() % rows; });
  Array<float> values(starts[rows], random_signed), x(rows, random_signed), y(rows);
  repeat(20, [&] { spmv<<<blocks_for(rows, 128), 128>>>(starts, columns, values, x, y, rows); });
  y.download();
  for (int row = 0; row < rows; row += 3) {
    double want = 0;
    for (int i = starts[row]; i < starts[row + 1]; i++) want += values[i] * x[columns[i]];
    expect(y[row], want, 1e-4);
  }
  return passed();
}
