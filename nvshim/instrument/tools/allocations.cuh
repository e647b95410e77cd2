// Finds the allocation that a pointer leads into, in the table that allocations.c keeps.
typedef unsigned long long Word;

struct alignas(16) Extent {
  Word start, size;
};

constexpr Word FREED = 1ull << 63, PADDED = 1ull << 62, SIZE = PADDED - 1;  // in a size

struct Table {
  unsigned count, generation;
  Extent cache[1024];  // live ones that were asked about: see `cached`
  Extent sorted[1];
};

// In one instruction each, so that no thread sees half of an extent.
static __device__ Extent read(const Extent *from) {
  Extent found;
  asm volatile("ld.global.v2.u64 {%0, %1}, [%2];" : "=l"(found.start), "=l"(found.size) : "l"(from));
  return found;
}

static __device__ void write(Extent *to, Extent extent) {
  asm volatile("st.global.v2.u64 [%0], {%1, %2};" : : "l"(to), "l"(extent.start), "l"(extent.size));
}

// A kernel's arguments have a row each, since two that took turns in an entry would slow it tenfold.
// While an entry is written, lanes may read different extents. ptxas must not know that they read
// one address, or it takes the warp to stay together, and lanes that part share uniform registers.
static __device__ Extent *cached(Table *table, Word pointer, unsigned argument, bool may_be_end) {
  unsigned below;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(below));
  return &table->cache[(32 * may_be_end + argument % 32) * 16 + ((unsigned)pointer * 0x9E3779B1u >> 28) + (below >> 31)];
}

// Its end counts as within it, and so does the padding to 256 bytes. The start is 0 if none.
// With `may_be_end`, a pointer between two allocations belongs to both.
static __device__ Extent search(const Table *table, Word pointer, bool may_be_end) {
  unsigned low = 0;
#pragma unroll 1
  for (unsigned high = table->count; low < high;) {
    unsigned middle = (low + high) / 2;
    table->sorted[middle].start <= pointer ? low = middle + 1 : high = middle;
  }
  if (!low) return {};
  Extent found = read(&table->sorted[low - 1]);
  Word size = found.size & SIZE;
  if (pointer - found.start > (found.size & PADDED && size % 256 ? size | 255 : size)) return {};
  found.size &= ~PADDED;
  if (may_be_end && low > 1 && pointer == found.start) {
    Extent before = table->sorted[low - 2];
    // If the second is freed, one byte before the first tells the report that it may be meant.
    bool is_freed = found.size & FREED;
    if (!(before.size & FREED) && before.start + (before.size & SIZE) == pointer)
      return {before.start - is_freed, (before.size & SIZE) + (is_freed ? 1 : size)};
  }
  return found;
}
