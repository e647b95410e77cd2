// Breadth-first search of a random graph, one launch for each level.
#include "bench.h"

__global__ void expand(const int *starts, const int *targets, int *level, int current, int n) {
  int node = blockIdx.x * blockDim.x + threadIdx.x;
  if (node >= n || level[node] != current) return;
  for (int edge = starts[node]; edge < starts[node + 1]; edge++)
    if (level[targets[edge]] < 0) level[targets[edge]] = current + 1;
}

int main() {
  const int n = 1 << 19, levels = 12;
  int next = 0;
  Array<int> starts(n + 1, [&] { return std::exchange(next, next + 2 + random_bits() % 20); });
  Array<int> targets(starts[n], [] { return random_bits() % n; }), level(n, [] { return -1; });
  level[0] = 0;
  repeat(10, [&] {
    level.upload();
    for (int current = 0; current < levels; current++) expand<<<n / 256, 256>>>(starts, targets, level, current, n);
  });
  std::vector<int> want = level.host, queue = {0};
  for (size_t i = 0; i < queue.size() && want[queue[i]] < levels; i++)
    for (int edge = starts[queue[i]]; edge < starts[queue[i] + 1]; edge++)
      if (want[targets[edge]] < 0) want[targets[edge]] = want[queue[i]] + 1, queue.push_back(targets[edge]);
  level.download();
  for (int i = 0; i < n; i++) expect(level[i], want[i]);
  return passed();
}
