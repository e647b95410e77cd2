// Inserts into an open-addressed hash table, then looks every key up.
#include "bench.h"

__device__ uint32_t first_slot(uint32_t key, uint32_t slots) {
  key = (key ^ key >> 16) * 0x85ebca6b;
  key = (key ^ key >> 13) * 0xc2b2ae35;
  return (key ^ key >> 16) % slots;
}

__global__ void insert(const uint32_t *keys, uint32_t *table, uint32_t slots) {
  uint32_t key = keys[blockIdx.x * blockDim.x + threadIdx.x];
  for (uint32_t slot = first_slot(key, slots);; slot = (slot + 1) % slots) {
    uint32_t before = atomicCAS(&table[slot], 0, key);
    if (before == 0 || before == key) return;
  }
}

__global__ void look_up(const uint32_t *keys, const uint32_t *table, uint32_t slots, int *found) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  uint32_t slot = first_slot(keys[i], slots);
  while (table[slot] != 0 && table[slot] != keys[i]) slot = (slot + 1) % slots;
  found[i] = table[slot] == 0 ? -1 : int(slot);
}

int main() {
  const int n = 1 << 21, slots = 3000017;
  Array<uint32_t> keys(n, [] { return random_bits() | 1; }), table(slots);
  Array<int> found(n);
  repeat(20, [&] {
    must(cudaMemset(table, 0, slots * sizeof(uint32_t)));
    insert<<<n / 256, 256>>>(keys, table, slots);
    look_up<<<n / 256, 256>>>(keys, table, slots, found);
  });
  table.download(), found.download();
  for (int i = 0; i < n; i++) expect(found[i] < 0 ? 0 : table[found[i]], keys[i]);
  return passed();
}
