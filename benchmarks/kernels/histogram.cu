// A histogram of bytes, gathered in shared memory.
#include "bench.h"

__global__ void count_bytes(const unsigned char *data, unsigned *bins, int n) {
  __shared__ unsigned local[256];
  for (int i = threadIdx.x; i < 256; i += blockDim.x) local[i] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&local[data[i]], 1);
  __syncthreads();
  for (int i = threadIdx.x; i < 256; i += blockDim.x) atomicAdd(&bins[i], local[i]);
}

int main() {
  const int n = 1 << 25;
  Array<unsigned char> data(n, random_bits);
  Array<unsigned> bins(256);
  repeat(20, [&] {
    bins.upload();
    count_bytes<<<1024, 256>>>(data, bins, n);
  });
  bins.download();
  std::vector<unsigned> want(256);
  for (unsigned char byte : data.host) want[byte]++;
  for (int i = 0; i < 256; i++) expect(bins[i], want[i]);
  return passed();
}
