// SHA-1's compression function over one 64-byte block for each thread.
#include "bench.h"

__host__ __device__ uint32_t rotate(uint32_t x, int by) { return x << by | x >> (32 - by); }

__host__ __device__ void compress(const uint32_t *block, uint32_t *digest) {
  uint32_t w[80], a = 0x67452301, b = 0xefcdab89, c = 0x98badcfe, d = 0x10325476, e = 0xc3d2e1f0;
  for (int i = 0; i < 16; i++) w[i] = block[i];
  for (int i = 16; i < 80; i++) w[i] = rotate(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 1);
  for (int i = 0; i < 80; i++) {
    uint32_t mixed = i < 20   ? ((b & c) | (~b & d)) + 0x5a827999
                     : i < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                     : i < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                              : (b ^ c ^ d) + 0xca62c1d6;
    uint32_t next = rotate(a, 5) + mixed + e + w[i];
    e = d, d = c, c = rotate(b, 30), b = a, a = next;
  }
  digest[0] = a + 0x67452301, digest[1] = b + 0xefcdab89, digest[2] = c + 0x98badcfe;
  digest[3] = d + 0x10325476, digest[4] = e + 0xc3d2e1f0;
}

__global__ void hash_blocks(const uint32_t *blocks, uint32_t *digests, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) compress(blocks + 16 * i, digests + 5 * i);
}

int main() {
  const int n = 1 << 20;
  Array<uint32_t> blocks(16 * n, random_bits), digests(5 * n);
  repeat(20, [&] { hash_blocks<<<n / 128, 128>>>(blocks, digests, n); });
  digests.download();
  for (int i = 0; i < n; i += 101) {
    uint32_t want[5];
    compress(&blocks[16 * i], want);
    for (int j = 0; j < 5; j++) expect(digests[5 * i + j], want[j]);
  }
  return passed();
}
