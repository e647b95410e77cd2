// Thrust's merge sort under a comparison of our own, then a transformed sum.
#include <thrust/execution_policy.h>
#include <thrust/sort.h>
#include <thrust/transform_reduce.h>

#include "bench.h"

struct ByMagnitude {
  __host__ __device__ bool operator()(float a, float b) const { return fabsf(a) < fabsf(b); }
};

struct Square {
  __host__ __device__ double operator()(float x) const { return double(x) * x; }
};

int main() {
  const int n = 1 << 22;
  Array<float> data(n, random_signed);
  double want = 0, got = 0;
  for (float x : data.host) want += Square()(x);
  repeat(5, [&] {
    data.upload();
    thrust::sort(thrust::device, data.device, data.device + n, ByMagnitude());
    got = thrust::transform_reduce(thrust::device, data.device, data.device + n, Square(), 0.0, cuda::std::plus<>());
  });
  data.download();
  expect(got, want, 1e-9);
  expect(std::is_sorted(data.host.begin(), data.host.end(), ByMagnitude()), true);
  return passed();
}
