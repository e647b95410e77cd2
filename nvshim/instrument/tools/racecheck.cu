// The device side of racecheck. Each word of memory has a shadow of its last write and two reads.
//
// A thread's time is its count of barriers, the epoch, and then of warp synchronisations and
// releases since the last barrier, the tick.
#include "allocations.cuh"

constexpr unsigned TICK_BITS = 14, LAST_TICK = (1 << TICK_BITS) - 1, LAST_EPOCH = (1 << 18) - 1;
constexpr unsigned BLOCKS = (1 << 22) - 1, PAIRS = 1024;
enum Scope { PLAIN, BLOCK, DEVICE };

struct alignas(16) Access {
  Word key;  // the high part of the address, the launch, and in the low 22 bits the block
  Word how;  // from the low bits: the time 32, the thread 10, the site 16, the bytes 4, the scope 2

  __device__ unsigned block() const { return key & BLOCKS; }
  __device__ unsigned time() const { return how; }
  __device__ unsigned thread() const { return how >> 32 & 1023; }
  __device__ unsigned site() const { return how >> 42 & 0xFFFF; }
  __device__ unsigned bytes() const { return how >> 58 & 15; }
  __device__ unsigned scope() const { return how >> 62; }
};

struct alignas(16) Thread {
  unsigned time, met_at, met;  // the tick of its last warp synchronisation, and all lanes that those lead to
  unsigned has_acquired;
};

// Three arrays of 2^bits accesses; then the warps' releases, and threads that are in a call.
struct Shadow {
  Word bits, unused[31];
  Access cells[1];
};

struct Pair {
  Word sites, count, address, unused;
  Access first, second;
  unsigned is_first_write, is_second_write, grid[2], block[2];
};

struct Results {
  Word has_evicted, has_overflowed, is_full, bits;
  Pair pairs[PAIRS];
};

static __device__ unsigned bits_of(const Shadow *shadow) { return max((unsigned)shadow->bits, 12u); }
static __device__ unsigned thread_number() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
static __device__ Word block_number() { return blockIdx.x + gridDim.x * (blockIdx.y + (Word)gridDim.y * blockIdx.z); }

static __device__ Word launch_number() {
  Word number;
  asm("mov.u64 %0, %%gridid;" : "=l"(number));
  return number & 0xFFFFF;
}

static __device__ Access load(const Access *from) {
  Access found;
  asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];" : "=l"(found.key), "=l"(found.how) : "l"(from));
  return found;
}

static __device__ void store(Access *to, Access access) {
  asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};" : : "l"(to), "l"(access.key), "l"(access.how));
}

static __device__ Access exchange(Access *cell, Access access) {
  Access old;
#if __CUDA_ARCH__ >= 900
  asm volatile("{ .reg .b128 given, taken; mov.b128 given, {%3, %4}; atom.global.exch.b128 taken, [%2], given;\n\t"
               "mov.b128 {%0, %1}, taken; }" : "=l"(old.key), "=l"(old.how) : "l"(cell), "l"(access.key), "l"(access.how));
#else  // of two that come at once, one finds that the other has taken its place
  old = load(cell);
  store(cell, access), __threadfence();
  Access now = load(cell);
  if (now.key != access.key || now.how != access.how) old = now;
#endif
  return old;
}

// The key names the warp, and `how` has the times of its last releases: to the block, and beyond.
static __device__ Access *releases(Shadow *shadow, unsigned block, unsigned warp) {
  unsigned bits = bits_of(shadow), warps = (blockDim.x * blockDim.y * blockDim.z + 31) / 32;
  return shadow->cells + (3u << bits) + (block * warps + warp & (1u << bits - 6) - 1);
}

static __device__ Word warp_key(unsigned block, unsigned warp) { return (launch_number() + 1) << 32 | block << 5 | warp; }

// Whether the old access was followed by a release that reaches this thread.
static __device__ bool was_released(Shadow *shadow, Access old, bool is_same_block) {
#pragma unroll 1
  for (unsigned warp = 0; warp * 32 < blockDim.x * blockDim.y * blockDim.z; warp++) {
    Access last = load(releases(shadow, old.block(), warp));
    Word key = warp_key(old.block(), warp);
    if (last.key >> 32 != key >> 32) continue;
    if (last.key != key) return true;  // another warp has taken its place, so nothing is known
    unsigned time = is_same_block ? last.how : last.how >> 32;
    bool is_own = warp == old.thread() / 32;
    if (is_own ? old.time() < time || (time & LAST_TICK) == LAST_TICK : old.time() >> TICK_BITS < time >> TICK_BITS)
      return true;
  }
  return false;
}

static __device__ bool is_same_word(Access old, Access now) { return (old.key ^ now.key) <= BLOCKS && old.bytes(); }

// By the program's own order, a barrier or a warp synchronisation.
static __device__ bool is_before(Access old, Access now, Thread self) {
  if (old.block() != now.block()) return false;
  unsigned epoch = now.time() >> TICK_BITS;
  if (old.thread() == now.thread() || old.time() >> TICK_BITS != epoch || epoch == LAST_EPOCH) return true;
  bool has_met = old.thread() / 32 == now.thread() / 32 && self.met >> old.thread() % 32 & 1;
  return has_met && ((old.time() & LAST_TICK) < self.met_at || self.met_at == LAST_TICK);
}

static __device__ void report(Results *results, Word address, Access old, bool is_old_write, Access now, bool is_write) {
  Word sites = 1ull << 32 | min(old.site(), now.site()) << 16 | max(old.site(), now.site());
#pragma unroll 1
  for (unsigned probe = 0; probe < 64; probe++) {
    Pair *pair = &results->pairs[((unsigned)sites * 0x9E3779B1u >> 16) + probe & PAIRS - 1];
    Word found = *(volatile Word *)&pair->sites;
    found = found ? found : atomicCAS(&pair->sites, 0, sites);
    if (found && found != sites) continue;
    atomicAdd(&pair->count, 1);
    if (found) return;
    pair->address = address, pair->first = old, pair->second = now;
    pair->is_first_write = is_old_write, pair->is_second_write = is_write;
    pair->grid[0] = gridDim.x, pair->grid[1] = gridDim.y, pair->block[0] = blockDim.x, pair->block[1] = blockDim.y;
    return;
  }
  results->is_full = 1;
}

static __device__ void note_read(Access *first, Access *second, Access now, Thread self, Access *replaced) {
  auto is_needed = [&](Access old) {
    return is_same_word(old, now) && !is_before(old, now, self) && old.scope() <= now.scope();
  };
  Access one = load(first);
  if (!is_needed(one)) {
    *replaced = exchange(first, now);
    if (is_needed(*replaced)) store(second, *replaced);
    return;
  }
  // The two should be far apart, so that no writer is ordered after both.
  Access other = load(second);
  auto distance = [&](Access to) { return to.block() != one.block() ? 2 : to.thread() / 32 != one.thread() / 32; };
  if (!is_needed(other) || distance(other) < distance(now)) store(second, now);
}

// An atomic does not stand for the write that it replaces, which so takes the place of a read.
static __device__ void keep_write(Access *first, Access *second, Access old, Access now, Thread self, bool is_blind) {
  if (!is_same_word(old, now)) return;
  if (old.scope() < now.scope()) return store(second, old);
  if (!is_blind || is_before(old, now, self)) return;
  Access one = load(first);
  if (!is_same_word(one, now) || (one.time() ^ now.time()) >> TICK_BITS) store(first, old);
}

// `what` has the site, then from bit 16 the scope, whether it writes, whether the places of reads are
// in use, and whether the kernel is blind: no thread learns the value that an atomic or volatile read.
static __device__ __noinline__ void check(Shadow *shadow, Results *results, Word address, unsigned size, unsigned what,
                                          unsigned time, unsigned met_at, unsigned met, unsigned has_acquired) {
  Thread self = {time, met_at, met, has_acquired};
  bool is_write = what >> 18 & 1, has_reads = what >> 19 & 1, is_blind = what >> 20;
  bool is_shared = __isShared((void *)address);
  if (is_shared) {
    unsigned total;
    asm("mov.u32 %0, %%total_smem_size;" : "=r"(total));
    address = block_number() * (total + 1151 & ~127) + (__cvta_generic_to_shared((void *)address) & 0xFFFFFF);
  } else if (!__isGlobal((void *)address)) {
    return;
  }
  unsigned bits = bits_of(shadow), cells = 1u << bits;
#pragma unroll 1
  for (Word word = address / 4; word * 4 < address + size; word++) {
    unsigned bytes = 15 << max((long long)(address - word * 4), 0ll) & 15 >> max((long long)(word * 4 + 4 - address - size), 0ll);
    unsigned high = word >> bits << 1 | is_shared, tag = (high ^ high >> 22 << 1) & BLOCKS;
    Access *cell = shadow->cells + (word + (high * 0x9E3779B1u & ~31) & cells - 1), replaced = {};
    Access now = {(Word)tag << 42 | launch_number() << 22 | block_number() & BLOCKS,
                  time | (Word)thread_number() << 32 | (Word)(what & 0xFFFF) << 42 | (Word)bytes << 58 | (Word)(what >> 16) << 62};
    if (is_write) replaced = exchange(cell, now);
    else note_read(cell + cells, cell + 2 * cells, now, self, &replaced);
    bool is_evicted = !is_shared && !(replaced.key >> 42 & 1) && replaced.bytes() && !is_same_word(replaced, now);
    if (is_evicted && (replaced.key >> 22 & 0xFFFFF) == launch_number() && !results->has_evicted)
      results->has_evicted = 1, results->bits = bits;
    // Never true, but the loads must wait for the exchange, or two threads could miss each other.
    cell += replaced.scope() > DEVICE;
#pragma unroll 1
    for (int slot = 0; slot < (is_write ? 1 + 2 * has_reads : 1 + (is_blind && replaced.scope())); slot++) {
      Access old = slot == !is_write ? replaced : load(cell + slot * cells);
      if (!is_same_word(old, now) || !(old.bytes() & bytes) || is_before(old, now, self)) continue;
      bool is_same_block = old.block() == now.block();
      if (min(old.scope(), now.scope()) >= (is_same_block ? BLOCK : DEVICE)) continue;
      if (!has_acquired || !was_released(shadow, old, is_same_block))
        report(results, is_shared ? 0 : word * 4, old, !slot || !is_write, now, is_write);
    }
    if (is_write && now.scope()) keep_write(cell + cells, cell + 2 * cells, replaced, now, self, is_blind);
  }
}

extern "C" __device__ void __nvshim_racecheck_access(Shadow *shadow, Results *results, Thread *self, Word address,
                                                     unsigned size, unsigned what) {
  unsigned lanes = __activemask();
  check(shadow, results, address, size, what, self->time, self->met_at, self->met, self->has_acquired);
  __syncwarp(lanes);  // the program may count on them to be together, as with `coalesced_threads`
}

static __device__ void advance(Thread *self) { self->time += (self->time & LAST_TICK) < LAST_TICK; }

extern "C" __device__ void __nvshim_racecheck_barrier(Results *results, Thread *self, bool passes_acquires) {
  unsigned epoch = min((self->time >> TICK_BITS) + 1, LAST_EPOCH);
  if (epoch == LAST_EPOCH) results->has_overflowed = 1;
  self->time = epoch << TICK_BITS, self->met_at = self->met = 0;
  if (passes_acquires)
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; barrier.red.or.pred p, 0, p; selp.u32 %0, 1, 0, p; }"
                 : "+r"(self->has_acquired) : : "memory");
}

extern "C" __device__ void __nvshim_racecheck_warp(Thread *self, unsigned lanes, bool passes_acquires) {
  unsigned own;
  asm("mov.u32 %0, %%lanemask_eq;" : "=r"(own));
  if (!(lanes & own)) return;  // a shuffle lets a lane get away with that, but a reduction faults
#if __CUDA_ARCH__ >= 800
  self->time = __reduce_max_sync(lanes, self->time);
  if (~lanes) self->met = __reduce_or_sync(lanes, self->met);
#else
  for (unsigned rest = __ballot_sync(lanes, true); rest; rest &= rest - 1) {
    self->time = max(self->time, __shfl_sync(lanes, self->time, __ffs(rest) - 1));
    self->met |= __shfl_sync(lanes, self->met, __ffs(rest) - 1);
  }
#endif
  advance(self);
  self->met_at = self->time & LAST_TICK, self->met |= lanes;
  if (passes_acquires) self->has_acquired = __any_sync(lanes, self->has_acquired);
}

extern "C" __device__ void __nvshim_racecheck_release(Shadow *shadow, Thread *self, bool is_beyond_block) {
  advance(self);
  unsigned block = block_number() & BLOCKS, warp = thread_number() / 32;
  Access *record = releases(shadow, block, warp), last = load(record);
  if (last.key != warp_key(block, warp)) store(record, {warp_key(block, warp), 0});
  __threadfence();
  atomicMax((unsigned *)&record->how, self->time);
  if (is_beyond_block) atomicMax((unsigned *)&record->how + 1, self->time);
  __threadfence();
}

extern "C" __device__ void __nvshim_racecheck_acquire(Thread *self) { self->has_acquired = 1; }

static __device__ Thread *parked(Shadow *shadow) {
  unsigned bits = bits_of(shadow), threads = blockDim.x * blockDim.y * blockDim.z;
  Word number = block_number() * threads + thread_number() + launch_number() * 0x9E3779B1u;
  return (Thread *)(shadow->cells + (3u << bits) + (1u << bits - 6)) + (number & (1u << bits - 3) - 1);
}

// Around a call that was not inlined.
extern "C" __device__ void __nvshim_racecheck_park(Shadow *shadow, Thread *self) { *parked(shadow) = *self; }
extern "C" __device__ void __nvshim_racecheck_resume(Shadow *shadow, Thread *self) { *self = *parked(shadow); }

// The start of the pointer's allocation, 1 for a null pointer, or 0 if it is unknown.
extern "C" __device__ Word __nvshim_racecheck_allocation(Table *table, Word pointer, unsigned argument) {
  Extent found = read(cached(table, pointer, argument, false));
  if (pointer - found.start < found.size || !pointer) return pointer ? found.start : 1;
  found = search(table, pointer, false);
  if (!found.start || found.size & FREED) return 0;
  write(cached(table, pointer, argument, false), found);
  return found.start;
}
