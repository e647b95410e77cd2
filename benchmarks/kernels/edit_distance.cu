// Levenshtein distances from one 32-letter word to many, with a row of the table in each thread.
#include "bench.h"

const int letters = 32;

__host__ __device__ int distance(const char *a, const char *b) {
  int row[letters + 1];
  for (int j = 0; j <= letters; j++) row[j] = j;
  for (int i = 0; i < letters; i++) {
    int diagonal = row[0]++;
    for (int j = 0; j < letters; j++) {
      int best = min(diagonal + (a[i] != b[j]), min(row[j], row[j + 1]) + 1);
      diagonal = row[j + 1];
      row[j + 1] = best;
    }
  }
  return row[letters];
}

__global__ void compare_words(const char *words, const char *query, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = distance(words + i * letters, query);
}

int main() {
  const int n = 1 << 19;
  auto letter = [] { return "ACGT"[random_bits() % 4]; };
  Array<char> words(n * letters, letter), query(letters, letter);
  Array<int> out(n);
  repeat(20, [&] { compare_words<<<n / 128, 128>>>(words, query, out); });
  out.download();
  for (int i = 0; i < n; i += 211) expect(out[i], distance(&words[i * letters], &query[0]));
  return passed();
}
