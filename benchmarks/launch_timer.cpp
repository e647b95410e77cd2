// Prints the time from each first launch to the next cudaDeviceSynchronize, summed.
// Unlike CUPTI it works under compute-sanitizer. Link with --wrap for both functions.
#include <chrono>
#include <cstdio>
#include <cuda_runtime_api.h>
#include <optional>

namespace {
using Clock = std::chrono::steady_clock;
std::optional<Clock::time_point> start;

struct Total {
  std::chrono::duration<double, std::milli> time{};
  ~Total() { printf("kernel ms: %f\n", time.count()); }
} total;
}  // namespace

extern "C" {
unsigned __real___cudaPushCallConfiguration(dim3, dim3, size_t, cudaStream_t);
cudaError_t __real_cudaDeviceSynchronize();

unsigned __wrap___cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  if (!start) __real_cudaDeviceSynchronize(), start = Clock::now();
  return __real___cudaPushCallConfiguration(grid, block, shared, stream);
}

cudaError_t __wrap_cudaDeviceSynchronize() {
  cudaError_t status = __real_cudaDeviceSynchronize();
  if (start) total.time += Clock::now() - *start;
  start.reset();
  return status;
}
}
