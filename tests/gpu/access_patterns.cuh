// Runs a generated kernel over aligned, misaligned and overlapping pointers and many trip counts.
#include <cstdio>
#include <cstring>
#include <vector>

template <class T, int count>
struct Several {
  T items[count];
};

template <class T>
__device__ unsigned long bits(T value) {
  unsigned long result = 0;
  memcpy(&result, &value, sizeof value);
  return result;
}

void check(void (*kernel)(char *, char *, unsigned long *, int, int, int)) {
  const int threads = 64, slice = 2048, size = threads * (slice + 8);
  std::vector<unsigned long> start(size / 8 + threads), end(start.size());
  unsigned long hash = 1;
  for (auto &word : start) word = (hash = hash * 6364136223846793005 + 1) & 0x3f3f3f3f3f3f3f3f;
  char *memory;
  cudaMalloc(&memory, 8 * start.size());
  for (int pitch : {slice, slice + 8})  // with the second, only every other thread is aligned
    for (int second : {0, 8, 16, 1024})
      for (int n : {0, 1, 3, 4, 5, 8, 17, 32, 33, 70}) {
        cudaMemcpy(memory, start.data(), 8 * start.size(), cudaMemcpyDefault);
        kernel<<<1, threads>>>(memory, memory + second, (unsigned long *)(memory + size), pitch, n, 1 + n % 3);
        cudaMemcpy(end.data(), memory, 8 * end.size(), cudaMemcpyDefault);
        for (unsigned long word : end) hash = (hash ^ hash >> 29) * 1000003 + word;
      }
  printf("%s %016lx\n", cudaGetErrorName(cudaFree(memory)), hash);
}
