#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

static void check(cudaError_t error) {
  if (error) puts(cudaGetErrorName(error)), exit(1);
}

static char *filled(const std::vector<u32> &pool, size_t first, size_t count) {
  std::vector<u32> words(count);
  for (size_t i = 0; i < count; i++) words[i] = pool[(first + i) % pool.size()];
  char *buffer;
  check(cudaMalloc(&buffer, 4 * count));
  check(cudaMemcpy(buffer, words.data(), 4 * count, cudaMemcpyHostToDevice));
  return buffer;
}

template <class... Members> static void *packed(Members... members) {
  char *start = new char[(sizeof members + ...)], *next = start;
  ((memcpy(next, &members, sizeof members), next += sizeof members), ...);
  return start;
}

static void show(const char *name, const char *buffer, size_t count) {
  std::vector<u32> words(count);
  check(cudaMemcpy(words.data(), buffer, 4 * count, cudaMemcpyDeviceToHost));
  for (size_t i = 0; i < count; i++) printf("%s[%zu] = %08x\n", name, i, words[i]);
}
