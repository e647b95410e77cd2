// CUB's radix sort, then its prefix sum of the sorted keys.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "bench.h"

int main() {
  const int n = 1 << 23;
  Array<uint32_t> keys(n, random_bits), sorted(n), sums(n);
  size_t for_sort = 0, for_scan = 0;
  must(cub::DeviceRadixSort::SortKeys(nullptr, for_sort, keys.device, sorted.device, n));
  must(cub::DeviceScan::InclusiveSum(nullptr, for_scan, sorted.device, sums.device, n));
  Array<char> scratch(std::max(for_sort, for_scan));
  repeat(10, [&] {
    must(cub::DeviceRadixSort::SortKeys(scratch.device, for_sort, keys.device, sorted.device, n));
    must(cub::DeviceScan::InclusiveSum(scratch.device, for_scan, sorted.device, sums.device, n));
  });
  sorted.download(), sums.download();
  uint32_t total = 0;
  for (uint32_t key : keys.host) total += key;
  expect(sums[n - 1], total);
  expect(std::is_sorted(sorted.host.begin(), sorted.host.end()), true);
  for (int i = 1; i < n; i++) expect(sums[i], uint32_t(sums[i - 1] + sorted[i]));
  return passed();
}
