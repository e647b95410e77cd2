// European option prices in double precision.
#include "bench.h"

struct Option {
  double spot, strike, years, volatility;
};

__host__ __device__ double normal_below(double x) { return 0.5 * erfc(-x * M_SQRT1_2); }

__host__ __device__ double call_price(const Option &o, double rate) {
  double spread = o.volatility * sqrt(o.years);
  double d = (log(o.spot / o.strike) + (rate + 0.5 * o.volatility * o.volatility) * o.years) / spread;
  return o.spot * normal_below(d) - o.strike * exp(-rate * o.years) * normal_below(d - spread);
}

__global__ void price(const Option *options, double *calls, double *puts, double rate, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  calls[i] = call_price(options[i], rate);
  puts[i] = calls[i] - options[i].spot + options[i].strike * exp(-rate * options[i].years);
}

int main() {
  const int n = 1 << 21;
  Array<Option> options(n, [] {
    return Option{50 + 50 * random_unit(), 50 + 50 * random_unit(), 0.1 + random_unit(), 0.1 + random_unit()};
  });
  Array<double> calls(n), puts(n);
  repeat(30, [&] { price<<<n / 128, 128>>>(options, calls, puts, 0.03, n); });
  calls.download(), puts.download();
  for (int i = 0; i < n; i += 53) {
    expect(calls[i], call_price(options[i], 0.03), 1e-11);
    expect(calls[i] - puts[i], options[i].spot - options[i].strike * exp(-0.03 * options[i].years), 1e-11);
  }
  return passed();
}
