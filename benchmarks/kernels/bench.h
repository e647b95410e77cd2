// What every benchmark needs: arrays on both sides, seeded input, and a verdict.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

inline void must(cudaError_t status) {
  if (status == cudaSuccess) return;
  printf("FAIL: %s\n", cudaGetErrorString(status));
  exit(1);
}

inline uint32_t random_bits() {
  static uint64_t state = 0x9e3779b97f4a7c15;
  state = state * 6364136223846793005 + 1442695040888963407;
  return state >> 32;
}

inline float random_unit() { return (random_bits() >> 8) * 0x1p-24f; }
inline float random_signed() { return 2 * random_unit() - 1; }
inline int blocks_for(size_t items, int threads) { return (items + threads - 1) / threads; }

// Converts to the device's pointer; indexing reads the host's copy.
template <class T>
struct Array {
  std::vector<T> host;
  T *device;

  explicit Array(size_t count) : Array(count, [] { return T(); }) {}
  template <class Generator>
  Array(size_t count, Generator next) : host(count) {
    for (T &item : host) item = next();
    must(cudaMalloc(&device, count * sizeof(T)));
    upload();
  }
  Array(const Array &) = delete;
  ~Array() { cudaFree(device); }

  void upload() { must(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyDefault)); }
  void download() { must(cudaMemcpy(host.data(), device, host.size() * sizeof(T), cudaMemcpyDefault)); }
  operator T *() { return device; }
  template <class Index>
  T &operator[](Index index) { return host[index]; }
};

template <class Launch>
void repeat(int times, Launch launch) {
  while (times--) launch();
  must(cudaGetLastError());
  must(cudaDeviceSynchronize());
}

inline void expect(double got, double want, double tolerance = 0) {
  if (std::fabs(got - want) <= tolerance * std::max(1.0, std::fabs(want))) return;
  printf("FAIL: got %.17g, want %.17g\n", got, want);
  exit(1);
}

inline int passed() { return puts("ok") < 0; }
