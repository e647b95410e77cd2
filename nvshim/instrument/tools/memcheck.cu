// The device side of memcheck. Bounds are a start and a number of bytes, which is inverted for
// memory that was freed.
#include "allocations.cuh"

constexpr Word NULL_PAGE = 1 << 16;
constexpr Word FOR_ITS_START = 1ull << 62;  // in a cached size: no other allocation ends there

// What device code has from malloc. A block of under 2^n bytes is filed under its start over 2^n.
struct Heap {
  Word classes, is_full;  // a bit for each n in use
  Extent blocks[1];
};

constexpr unsigned HEAP_SLOTS = 1 << 18, PROBES = 32;

static __device__ volatile Extent *slot(Heap *heap, int size_class, Word cell, unsigned probe) {
  return &heap->blocks[((cell * 64 + size_class) * 0x9E3779B97F4A7C15ull >> 40) + probe & HEAP_SLOTS - 1];
}

// A live block if there is one, or else a freed one.
static __device__ volatile Extent *search(Heap *heap, Word pointer) {
  volatile Extent *found = nullptr;
#pragma unroll 1
  for (Word classes = *(volatile Word *)&heap->classes; classes; classes &= classes - 1) {
    int size_class = __ffsll(classes) - 1;
#pragma unroll 1
    for (unsigned step = 0; step < 2 * PROBES; step++) {
      volatile Extent *each = slot(heap, size_class, (pointer >> size_class) - step / PROBES, step % PROBES);
      Word start = each->start, size = each->size;
      if (!start) step |= PROBES - 1;
      if (!start || !size || pointer - start > (size & SIZE)) continue;
      if (!(size & FREED)) return each;
      if (!heap->is_full) found = each;
    }
  }
  return found;
}

extern "C" __device__ void __nvshim_memcheck_allocated(Heap *heap, Word start, Word size) {
  if (!start || !size) return;
  int size_class = max(64 - __clzll(size), 4);
  atomicOr(&heap->classes, 1ull << size_class);
#pragma unroll 1
  for (unsigned step = 0; step < 2 * PROBES; step++) {
    Extent *each = (Extent *)slot(heap, size_class, start >> size_class, step % PROBES);
    Word old = *(volatile Word *)&each->size;
    // The second time round, it takes the place of any freed block.
    bool is_spare = old & FREED && (step >= PROBES || *(volatile Word *)&each->start == start);
    if (is_spare ? atomicCAS(&each->size, old, 0) == old : !atomicCAS(&each->start, 0, start)) {
      atomicExch(&each->start, start), __threadfence();
      atomicExch(&each->size, size), __threadfence();
      return;
    }
  }
  heap->is_full = 1;
}

// Kept apart, so that the code that always runs lies close together.
template <bool has_heap>
static __device__ __noinline__ Extent look_up(Table *table, Heap *heap, Word pointer, Extent *entry, bool may_be_end) {
  if (pointer < NULL_PAGE) return {};
  Extent found = search(table, pointer, may_be_end);
  bool is_live = found.start && !(found.size & FREED);
  if (entry && is_live)
    write(entry, {found.start, found.size | (may_be_end && pointer == found.start ? FOR_ITS_START : 0)});
  if (volatile Extent *block = is_live || !has_heap ? nullptr : search(heap, pointer))
    found = {block->start, block->size};
  if (!found.start) return {0, SIZE};
  return {found.start, found.size & FREED ? ~(found.size & SIZE) : found.size};
}

// Returns the start, and sets the bytes. Memory that is unknown has no bounds.
// `argument` counts the pointers that the launch gave from 1, and is 0 for any other.
extern "C" __device__ Word __nvshim_memcheck_bounds(Table *table, Heap *heap, bool has_heap, Word pointer,
                                                    unsigned argument, bool may_be_end, long long *bytes) {
  Extent *entry = argument ? cached(table, pointer, argument, may_be_end) : nullptr;
  Extent found = argument ? read(entry) : Extent{};
  bool is_doubtful = may_be_end && !(pointer - found.start | found.size & FOR_ITS_START);
  if (may_be_end) found.size &= SIZE;
  if (__builtin_expect(pointer - found.start >= found.size | is_doubtful, 0))
    found = has_heap ? look_up<true>(table, heap, pointer, entry, may_be_end)
                     : look_up<false>(table, nullptr, pointer, entry, may_be_end);
  return *bytes = found.size, found.start;
}

// All the block's shared memory, which may follow a kilobyte that the system reserves.
extern "C" __device__ Word __nvshim_memcheck_shared_bounds(const void *pointer, long long *bytes) {
  unsigned total;
  Word within;  // not by a cast, on which LLVM aborts if it finds the pointer to be global
  asm("mov.u32 %0, %%total_smem_size;" : "=r"(total));
  asm("cvta.to.shared.u64 %0, %1;" : "=l"(within) : "l"(pointer));
  *bytes = total + (__CUDA_ARCH__ >= 800 ? 1024 : 0);
  return (Word)pointer - (within & 0xFFFFFF);
}

extern "C" __device__ Word __nvshim_memcheck_any_bounds(Table *table, Heap *heap, bool has_heap, const void *pointer,
                                                        long long *bytes) {
  if (__isShared(pointer)) return __nvshim_memcheck_shared_bounds(pointer, bytes);
  return __nvshim_memcheck_bounds(table, heap, has_heap, (Word)pointer, 0, true, bytes);
}

extern "C" __device__ unsigned __nvshim_memcheck_dynamic_bytes() {
  unsigned bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  return bytes;
}

// How often an access was bad, and all about the first time. Threads that come at once each offer
// every fact, below a ticket of their own, and the greatest ticket takes them all.
struct Record {
  Word count, facts[11];
};

// One fact at a time, since these registers add to the kernel's.
// No atomic's result is read, or ptxas would take a loop that calls this for a wait, and not bring
// the lanes together again after it.
static __device__ __noinline__ void report(Record *record, const Table *table, Word address, unsigned size, Word start,
                                           Word bytes) {
  unsigned earlier, processor, warp, lane;
  asm volatile("ld.global.u32 %0, [%1]; red.global.inc.u32 [%1], -2;" : "=r"(earlier) : "l"(record));
  if (earlier) return;
  asm("mov.u32 %0, %%smid; mov.u32 %1, %%warpid; mov.u32 %2, %%laneid;" : "=r"(processor), "=r"(warp), "=r"(lane));
  unsigned ticket = ~((processor * 256 + warp) * 32 + lane);
  auto offer = [&](int at, unsigned fact) {
    asm volatile("red.global.max.u64 [%0], %1;" : : "l"(record->facts + at), "l"((Word)ticket << 32 | fact));
  };
  offer(0, address), offer(1, address >> 32), offer(2, start), offer(3, start >> 32), offer(4, bytes), offer(5, bytes >> 32);
  offer(6, size), offer(7, __isShared((void *)start) ? -1 : table->generation);
  offer(8, blockIdx.x), offer(9, blockIdx.y | blockIdx.z << 16), offer(10, threadIdx.x | threadIdx.y << 10 | threadIdx.z << 20);
}

extern "C" __device__ void __nvshim_memcheck_report(Record *records, unsigned site, Table *table, Word address,
                                                    unsigned size, Word start, long long bytes) {
  report(records + site, table, address, size, start, bytes);
}

// LLVM would delete a block that nothing else sees, or its last stores, along with their faults.
extern "C" __device__ void __nvshim_memcheck_keep(void *block) { asm volatile("" : : "l"(block) : "memory"); }

// Whether `free` may be given the pointer. A record with a size of 0 says that it may not.
extern "C" __device__ bool __nvshim_memcheck_freeing(Record *records, unsigned site, Table *table, Heap *heap,
                                                     Word pointer) {
  volatile Extent *block = search(heap, pointer);
  if (!block) return true;
  Word start = block->start, size = start == pointer ? atomicOr((Word *)&block->size, FREED) : block->size;
  __threadfence();
  if (start == pointer && !(size & FREED)) return true;
  __nvshim_memcheck_report(records, site, table, pointer, 0, start, size & FREED ? ~(size & SIZE) : size);
  return false;
}

extern "C" __device__ bool __nvshim_memcheck_in_all_lanes(bool holds) { return __all_sync(__activemask(), holds); }
