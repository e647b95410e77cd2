// Runge-Kutta integration of double pendulums, in double precision.
#include "bench.h"

__host__ __device__ void slope(const double *s, double *rate) {
  double gap = s[0] - s[1], inertia = 3 - cos(2 * gap);
  rate[0] = s[2], rate[1] = s[3];
  rate[2] = (-3 * sin(s[0]) - sin(s[0] - 2 * s[1]) - 2 * sin(gap) * (s[3] * s[3] + s[2] * s[2] * cos(gap))) / inertia;
  rate[3] = 2 * sin(gap) * (2 * s[2] * s[2] + 2 * cos(s[0]) + s[3] * s[3] * cos(gap)) / inertia;
}

__host__ __device__ double swing(double angle, int steps, double dt) {
  double state[4] = {angle, angle / 2, 0, 0};
  for (int step = 0; step < steps; step++) {
    double k[4][4], probe[4];
    slope(state, k[0]);
    for (int stage = 1; stage < 4; stage++) {
      for (int i = 0; i < 4; i++) probe[i] = state[i] + (stage == 3 ? dt : dt / 2) * k[stage - 1][i];
      slope(probe, k[stage]);
    }
    for (int i = 0; i < 4; i++) state[i] += dt / 6 * (k[0][i] + 2 * k[1][i] + 2 * k[2][i] + k[3][i]);
  }
  return state[1];
}

__global__ void integrate(const double *angles, double *out, int steps, double dt) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = swing(angles[i], steps, dt);
}

int main() {
  const int n = 1 << 18, steps = 20;
  Array<double> angles(n, random_signed), out(n);
  repeat(10, [&] { integrate<<<n / 128, 128>>>(angles, out, steps, 0.01); });
  out.download();
  for (int i = 0; i < n; i += 499) expect(out[i], swing(angles[i], steps, 0.01), 1e-11);
  return passed();
}
