// The device side of memprofile. Each measure is two numbers in one word, on the warp's first lane.
typedef unsigned long long Word;

static __device__ unsigned lanes_below() {
  unsigned lanes;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(lanes));
  return lanes;
}

static __device__ Word on_first_lane(unsigned lanes, unsigned low, unsigned high) {
  return lanes & lanes_below() ? 0 : (Word)high << 32 | low;
}

static __device__ unsigned distinct(unsigned lanes, Word value) {
  return __popc(__ballot_sync(lanes, !(__match_any_sync(lanes, value) & lanes_below())));
}

// The sectors that the warp's bytes would fill, and those that they lie in.
extern "C" __device__ Word __nvshim_memprofile_sectors(Word address, unsigned size, bool is_counted) {
  unsigned lanes = __ballot_sync(__activemask(), is_counted), addresses, sectors;
  if (!is_counted) return 0;
  unsigned below = lanes & lanes_below();
  Word previous = __shfl_sync(lanes, address, below ? 31 - __clz(below) : __ffs(lanes) - 1);
  if (__all_sync(lanes, previous <= address)) {  // as is usual, and far quicker than matching
    addresses = __popc(__ballot_sync(lanes, !below || previous != address));
    sectors = __popc(__ballot_sync(lanes, !below || (previous ^ address) >= 32));
  } else {
    addresses = distinct(lanes, address), sectors = distinct(lanes, address / 32);
  }
  return on_first_lane(lanes, (addresses * size + 31) / 32, sectors);
}

// One request, and its further rounds. Each half or quarter of a warp with wide accesses goes alone.
extern "C" __device__ Word __nvshim_memprofile_conflicts(unsigned address, unsigned size, bool is_counted) {
  unsigned lanes = __ballot_sync(__activemask(), is_counted), rounds = 0;
  if (!is_counted) return 0;
  unsigned width = max(size, 4), lane = __popc(lanes_below()), first = __ffs(lanes) - 1;
  unsigned item = address / width, step = item - __shfl_sync(lanes, item, first), items = 128 / width;
  if (!__all_sync(lanes, step < items) && (size <= 4 || !__all_sync(lanes, step == lane - first))) {
    unsigned part = lane / items, peers = __match_any_sync(lanes, part * items + item % items);
    unsigned leaders = __ballot_sync(lanes, !(__match_any_sync(lanes, item) & peers & lanes_below()));
    unsigned ways = __popc(peers & leaders);
#pragma unroll 1
    for (unsigned depth = 2, deeper; (deeper = __ballot_sync(lanes, ways >= depth)); depth++)
      for (unsigned at = 0; at < 32; at += items) rounds += (deeper >> at & ~0u >> 32 - items) != 0;
  }
  return on_first_lane(lanes, 1, rounds);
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
