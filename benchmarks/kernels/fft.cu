// A batch of 1024-point Stockham transforms in shared memory.
#include "bench.h"

const int points = 1024;

__global__ void transform(const float2 *in, float2 *out) {
  __shared__ float2 data[2][points];
  int t = threadIdx.x, from = 0;
  for (int i = t; i < points; i += points / 2) data[0][i] = in[blockIdx.x * points + i];
  for (int span = 1; span < points; span *= 2, from ^= 1) {
    __syncthreads();
    int k = t & (span - 1);
    float sine, cosine;
    sincospif(-float(k) / span, &sine, &cosine);
    float2 a = data[from][t], b = data[from][t + points / 2];
    float2 turned = {b.x * cosine - b.y * sine, b.x * sine + b.y * cosine};
    data[from ^ 1][2 * t - k] = {a.x + turned.x, a.y + turned.y};
    data[from ^ 1][2 * t - k + span] = {a.x - turned.x, a.y - turned.y};
  }
  __syncthreads();
  for (int i = t; i < points; i += points / 2) out[blockIdx.x * points + i] = data[from][i];
}

int main() {
  const int batch = 4096;
  Array<float2> in(batch * points, [] { return float2{random_signed(), random_signed()}; }), out(batch * points);
  repeat(20, [&] { transform<<<batch, points / 2>>>(in, out); });
  out.download();
  for (int sample = 0; sample < 300; sample++) {
    int base = random_bits() % batch * points, k = random_bits() % points;
    double real = 0, imaginary = 0;
    for (int i = 0; i < points; i++) {
      double angle = -2 * M_PI * i * k / points;
      real += in[base + i].x * cos(angle) - in[base + i].y * sin(angle);
      imaginary += in[base + i].x * sin(angle) + in[base + i].y * cos(angle);
    }
    expect(out[base + k].x, real, 1e-3);
    expect(out[base + k].y, imaginary, 1e-3);
  }
  return passed();
}
