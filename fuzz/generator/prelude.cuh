typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef long long i64;

struct __align__(16) Record { u32 key; u16 low, high; u8 tags[8]; u32 words[8]; };
struct Slab { u32 words[160]; };
struct Settings { const u32 *from; u32 *to; int limit; u32 steps[5]; };
struct Mixed { u8 tag; u32 word; u16 parts[5]; u64 whole; };

extern __shared__ u32 dynamic_one[];
extern __shared__ u32 dynamic_two[];
static __constant__ u32 table[16] = {3, 1, 4, 1, 5, 9, 2, 6, 0, ~0u, 1u << 31, 8, 97, 32, 7, 11};

// A wait gives up in the end, so that a miscompiled kernel does not hang.
#define AWAIT(condition) for (int patience = 1 << 18; !(condition) && --patience;) {}
#define VOLATILE(place) (*(volatile u32 *)&(place))

// The bits of a NaN that arithmetic makes are not fixed.
static __device__ inline u32 bits(float v) { return v != v ? ~0u : __float_as_uint(v); }
static __device__ inline u32 bits(double v) { return v != v ? ~0u : __double2hiint(v) * 31u + __double2loint(v); }

// A barrier for the grid. `met` counts the arrivals that this thread has waited for.
static __device__ inline void meet(u32 *arrivals, u32 &met) {
  met += gridDim.x;
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicAdd(arrivals, 1);
    AWAIT(VOLATILE(*arrivals) >= met);
    __threadfence();
  }
  __syncthreads();
}
