// Counts the solutions of the 13-queens puzzle by backtracking from every start of five rows.
#include "bench.h"

const int board = 13, fixed_rows = 5;

__global__ void count_solutions(unsigned *total, int starts) {
  int start = blockIdx.x * blockDim.x + threadIdx.x;
  if (start >= starts) return;
  unsigned columns[board + 1] = {}, left[board + 1] = {}, right[board + 1] = {}, choices[board + 1];
  auto place = [&](int row, unsigned bit) {
    columns[row + 1] = columns[row] | bit;
    left[row + 1] = (left[row] | bit) << 1;
    right[row + 1] = (right[row] | bit) >> 1;
  };
  auto open = [&](int row) { return ~(columns[row] | left[row] | right[row]) & ((1u << board) - 1); };
  int row = 0;
  for (; row < fixed_rows; row++, start /= board) {
    unsigned bit = 1u << start % board;
    if (!(open(row) & bit)) return;
    place(row, bit);
  }
  unsigned found = 0;
  choices[row] = open(row);
  while (row >= fixed_rows) {
    if (!choices[row]) {
      found += row-- == board;
      continue;
    }
    unsigned bit = choices[row] & -choices[row];
    choices[row] ^= bit;
    place(row++, bit);
    choices[row] = open(row);
  }
  atomicAdd(total, found);
}

int main() {
  const int starts = board * board * board * board * board;
  Array<unsigned> total(1);
  repeat(10, [&] {
    total.upload();
    count_solutions<<<blocks_for(starts, 128), 128>>>(total, starts);
  });
  total.download();
  expect(total[0], 73712);
  return passed();
}
