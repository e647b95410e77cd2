// The price of an Asian option from random paths.
#include "bench.h"

__host__ __device__ float uniform(uint32_t &state) {
  state ^= state << 13, state ^= state >> 17, state ^= state << 5;
  return ((state >> 8) + 1) * 0x1p-24f;
}

__host__ __device__ float payoff(uint32_t state, int steps, float volatility) {
  float price = 100, total = 0, dt = 1.f / steps;
  for (int step = 0; step < steps; step++) {
    float size = sqrtf(-2 * logf(uniform(state)));
    float normal = size * cosf(6.2831853f * uniform(state));
    price *= expf((0.05f - 0.5f * volatility * volatility) * dt + volatility * sqrtf(dt) * normal);
    total += price;
  }
  return fmaxf(total / steps - 100, 0);
}

__global__ void simulate(const uint32_t *seeds, float *out, int steps, float volatility) {
  int path = blockIdx.x * blockDim.x + threadIdx.x;
  out[path] = payoff(seeds[path], steps, volatility);
}

int main() {
  const int paths = 1 << 20, steps = 100;
  Array<uint32_t> seeds(paths, [] { return random_bits() | 1; });
  Array<float> out(paths);
  repeat(10, [&] { simulate<<<paths / 256, 256>>>(seeds, out, steps, 0.2f); });
  out.download();
  for (int i = 0; i < paths; i += 1009) expect(out[i], payoff(seeds[i], steps, 0.2f), 2e-3);
  return passed();
}
