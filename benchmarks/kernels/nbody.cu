// All-pairs gravity, with bodies staged in shared memory.
#include "bench.h"

__global__ void accelerate(const float4 *bodies, float3 *out, int n) {
  extern __shared__ float4 staged[];
  int self = blockIdx.x * blockDim.x + threadIdx.x;
  float4 me = bodies[self];
  float3 pull = {};
  for (int start = 0; start < n; start += blockDim.x) {
    staged[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
    for (int j = 0; j < blockDim.x; j++) {
      float x = staged[j].x - me.x, y = staged[j].y - me.y, z = staged[j].z - me.z;
      float inverse = rsqrtf(x * x + y * y + z * z + 0.01f);
      float force = staged[j].w * inverse * inverse * inverse;
      pull.x += x * force, pull.y += y * force, pull.z += z * force;
    }
    __syncthreads();
  }
  out[self] = pull;
}

int main() {
  const int n = 32768;
  Array<float4> bodies(n, [] { return float4{random_unit(), random_unit(), random_unit(), 1.f / n}; });
  Array<float3> out(n);
  repeat(8, [&] { accelerate<<<n / 128, 128, 128 * sizeof(float4)>>>(bodies, out, n); });
  out.download();
  for (int i = 0; i < n; i += 997) {
    double want = 0;
    for (float4 other : bodies.host) {
      double x = other.x - bodies[i].x, y = other.y - bodies[i].y, z = other.z - bodies[i].z;
      want += y * other.w * pow(x * x + y * y + z * z + 0.01, -1.5);
    }
    expect(out[i].y, want, 1e-3);
  }
  return passed();
}
