// The device side of memprofile. A measure is an amount and its waste in one word, on the warp's first lane.
typedef unsigned long long Word;

constexpr unsigned SECTOR = 32, IS_FIRST = 64;  // IS_FIRST: no lower lane has the address

static __device__ unsigned lanes_below() {
  unsigned lanes;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(lanes));
  return lanes;
}

static __device__ Word on_first_lane(unsigned lanes, unsigned amount, unsigned waste) {
  return lanes & lanes_below() ? 0 : (Word)waste << 32 | amount;
}

// The address of the nearest lower lane among some, or else one a sector below the lane's own.
static __device__ Word previous(unsigned lanes, unsigned some, Word address) {
  unsigned below = some & lanes_below();
  Word other = __shfl_sync(lanes, address, 31 - __clz(below));
  return below ? other : address - SECTOR;
}

// The distance to the warp's next lower address, up to a sector. A lane is the first in its sector if
// that exceeds its offset there. Unless the pattern `may_shift`, that is all that is true of it.
extern "C" __device__ unsigned __nvshim_memprofile_gap(unsigned lanes, Word address, bool is_counted, bool may_shift) {
  unsigned counted = __ballot_sync(lanes, is_counted), gap;
  Word lower = previous(lanes, counted, address);
  bool is_first = is_counted && lower != address;
  if (__all_sync(lanes, !is_counted || lower <= address))  // as is usual, and far quicker than matching
    return is_first ? IS_FIRST | min(address - lower, (Word)SECTOR) : 0;
  auto alike = [&](Word key) { return __match_any_sync(lanes, key) & counted; };
  is_first = !(alike(address) & lanes_below()) && is_counted;
  if (!may_shift) {
    gap = alike(address / SECTOR) & lanes_below() ? 0 : SECTOR;
    return is_first ? IS_FIRST | gap : 0;
  }
  counted = __ballot_sync(lanes, is_first), lower = previous(lanes, counted, address);
  gap = min(address - lower, (Word)SECTOR);
  if (!__all_sync(lanes, !is_first || lower < address)) {  // nor are they rows that repeat
    unsigned near = alike(address / (2 * SECTOR)) | alike((address + SECTOR) / (2 * SECTOR));
#pragma unroll 1
    for (gap = SECTOR; __any_sync(lanes, near); near &= near - 1) {
      unsigned distance = (unsigned)address - __shfl_sync(lanes, (unsigned)address, __ffs(near) - 1);
      if (near && distance) gap = min(gap, distance);
    }
  }
  return is_first ? IS_FIRST | gap : 0;
}

// The sectors that the warp's bytes would fill.
extern "C" __device__ unsigned __nvshim_memprofile_used(unsigned lanes, unsigned gap, unsigned size) {
  return (__popc(__ballot_sync(lanes, gap)) * size + SECTOR - 1) / SECTOR;
}

// Those, and the further ones that they lie in.
extern "C" __device__ Word __nvshim_memprofile_sectors(unsigned lanes, unsigned gap, unsigned used, unsigned address) {
  return on_first_lane(lanes, used, __popc(__ballot_sync(lanes, address % SECTOR < gap % IS_FIRST)) - used);
}

static __device__ unsigned greatest(unsigned lanes, unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(lanes, value);
#else
  unsigned found = 0;
  for (unsigned bit = 32; bit; bit /= 2) found |= __any_sync(lanes, value >= (found | bit)) ? bit : 0;
  return found;
#endif
}

// One request, and its further rounds. Each half or quarter of a warp with wide accesses goes alone.
extern "C" __device__ Word __nvshim_memprofile_conflicts(unsigned address, unsigned size, bool is_counted) {
  unsigned lanes = __activemask(), counted = __ballot_sync(lanes, is_counted), rounds = 0;
  unsigned width = max(size, 4), lane = __popc(lanes_below()), first = __ffs(counted) - 1;
  unsigned item = address / width, step = item - __shfl_sync(lanes, item, first), items = 128 / width;
  auto in_all = [&](bool holds) { return __all_sync(lanes, holds || !is_counted); };
  if (!in_all(step < items) && (size <= 4 || !in_all(step == lane - first))) {
    // Matching takes a turn for each value, so a vote on each bit of the bank is quicker.
    unsigned part = lane / items, peers = counted & ~0u >> 32 - items << part * items;
#pragma unroll
    for (unsigned bit = 1; bit < 32; bit *= 2)
      if (bit < items) peers &= __ballot_sync(lanes, item & bit) ^ (item & bit ? 0 : ~0u);
    unsigned below = peers & lanes_below(), lower = __shfl_sync(lanes, item, 31 - __clz(below));
    bool is_new = in_all(!below || lower <= item) ? !below || lower != item : !(__match_any_sync(lanes, item) & below);
    unsigned ways = __popc(peers & __ballot_sync(lanes, is_new));
#pragma unroll
    for (unsigned each = 0; each < 8; each++)
      if (each * items < 32) rounds += greatest(lanes, part == each && is_counted ? ways - 1 : 0);
  }
  return on_first_lane(lanes, counted != 0, rounds);
}

// One branch, and whether the warp parts there.
extern "C" __device__ Word __nvshim_memprofile_branch(bool is_taken) {
  unsigned lanes = __activemask(), taken = __ballot_sync(lanes, is_taken);
  return on_first_lane(lanes, 1, taken && taken != lanes);
}

extern "C" __device__ Word __nvshim_memprofile_switch(unsigned target) {
  unsigned lanes = __activemask();
  return __nvshim_memprofile_branch(target == __shfl_sync(lanes, target, __ffs(lanes) - 1));
}

extern "C" __device__ void __nvshim_memprofile_add(Word *slot, Word measure) {
  asm volatile("{ .reg .pred p; setp.ne.u64 p, %1, 0; @p red.global.add.u64 [%0], %1;\n\t"
               "setp.ne.u64 p, %2, 0; @p red.global.add.u64 [%0+8], %2; }"
               : : "l"(slot), "l"(measure & ~0u), "l"(measure >> 32));
}
