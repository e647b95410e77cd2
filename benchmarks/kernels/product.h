// The check that the square matrix products share.
#pragma once
#include "bench.h"

template <class T>
void expect_product(Array<T> &a, Array<T> &b, Array<float> &c, int n) {
  c.download();
  for (int sample = 0; sample < 2000; sample++) {
    int row = random_bits() % n, column = random_bits() % n;
    double want = 0;
    for (int k = 0; k < n; k++) want += float(a[row * n + k]) * float(b[k * n + column]);
    expect(c[row * n + column], want, 1e-3);
  }
}
