// The assignment step of k-means, over points stored one after another.
#include "bench.h"

__host__ __device__ int nearest(const int *point, const int *centres, int count, int dimensions) {
  int best = 0, least = INT32_MAX;
  for (int c = 0; c < count; c++) {
    int distance = 0;
    for (int d = 0; d < dimensions; d++) {
      int gap = point[d] - centres[c * dimensions + d];
      distance += gap * gap;
    }
    if (distance < least) least = distance, best = c;
  }
  return best;
}

__global__ void assign(const int *points, const int *centres, int *labels, int n, int count, int dimensions) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) labels[i] = nearest(points + i * dimensions, centres, count, dimensions);
}

int main() {
  const int n = 1 << 18, count = 16, dimensions = 20;
  auto coordinate = [] { return random_bits() % 1000; };
  Array<int> points(n * dimensions, coordinate), centres(count * dimensions, coordinate), labels(n);
  repeat(20, [&] { assign<<<n / 256, 256>>>(points, centres, labels, n, count, dimensions); });
  labels.download();
  for (int i = 0; i < n; i += 29) expect(labels[i], nearest(&points[i * dimensions], &centres[0], count, dimensions));
  return passed();
}
