/* Integer arithmetic, bit operations and bit casts. */

#define NVSHIM_MIN_MAX(T, prefix)                                                    \
  NVSHIM_BUILTIN T prefix##min(T x, T y) { return __builtin_elementwise_min(x, y); } \
  NVSHIM_BUILTIN T prefix##max(T x, T y) { return __builtin_elementwise_max(x, y); }

NVSHIM_MIN_MAX(int, )
NVSHIM_MIN_MAX(__nvshim_u32, u)
NVSHIM_MIN_MAX(__nvshim_s64, ll)
NVSHIM_MIN_MAX(__nvshim_u64, ull)

/* Unlike __builtin_abs, this is defined for the most negative value. */
NVSHIM_BUILTIN int abs(int x) { return __builtin_elementwise_abs(x); }
NVSHIM_BUILTIN long labs(long x) { return __builtin_elementwise_abs(x); }
NVSHIM_BUILTIN __nvshim_s64 llabs(__nvshim_s64 x) { return __builtin_elementwise_abs(x); }

NVSHIM_BUILTIN int __mulhi(int x, int y) { return __nvvm_mulhi_i(x, y); }
NVSHIM_BUILTIN __nvshim_u32 __umulhi(__nvshim_u32 x, __nvshim_u32 y) {
  return __nvvm_mulhi_ui(x, y);
}
NVSHIM_BUILTIN __nvshim_s64 __mul64hi(__nvshim_s64 x, __nvshim_s64 y) {
  return __nvvm_mulhi_ll(x, y);
}
NVSHIM_BUILTIN __nvshim_u64 __umul64hi(__nvshim_u64 x, __nvshim_u64 y) {
  return __nvvm_mulhi_ull(x, y);
}

NVSHIM_BUILTIN __nvshim_u32 __nvshim_signed24(__nvshim_u32 x) { return (int)(x << 8) >> 8; }
NVSHIM_BUILTIN int __mul24(int x, int y) { return __nvshim_signed24(x) * __nvshim_signed24(y); }
NVSHIM_BUILTIN __nvshim_u32 __umul24(__nvshim_u32 x, __nvshim_u32 y) {
  return (x & 0xffffff) * (y & 0xffffff);
}

NVSHIM_BUILTIN __nvshim_u32 __sad(int x, int y, __nvshim_u32 z) { return __nvvm_sad_i(x, y, z); }
NVSHIM_BUILTIN __nvshim_u32 __usad(__nvshim_u32 x, __nvshim_u32 y, __nvshim_u32 z) {
  return __nvvm_sad_ui(x, y, z);
}

/* Averages that cannot overflow, rounded down and up. */
#define NVSHIM_AVERAGES(T, prefix)                                              \
  NVSHIM_BUILTIN T prefix##hadd(T x, T y) { return (x & y) + ((x ^ y) >> 1); }  \
  NVSHIM_BUILTIN T prefix##rhadd(T x, T y) { return (x | y) - ((x ^ y) >> 1); }

NVSHIM_AVERAGES(int, __)
NVSHIM_AVERAGES(__nvshim_u32, __u)

NVSHIM_BUILTIN int __clz(int x) { return __builtin_clzg((__nvshim_u32)x, 32); }
NVSHIM_BUILTIN int __clzll(__nvshim_s64 x) { return __builtin_clzg((__nvshim_u64)x, 64); }
NVSHIM_BUILTIN int __popc(__nvshim_u32 x) { return __builtin_popcount(x); }
NVSHIM_BUILTIN int __popcll(__nvshim_u64 x) { return __builtin_popcountll(x); }
NVSHIM_BUILTIN __nvshim_u32 __brev(__nvshim_u32 x) { return __builtin_bitreverse32(x); }
NVSHIM_BUILTIN __nvshim_u64 __brevll(__nvshim_u64 x) { return __builtin_bitreverse64(x); }

/* libdevice's uses bfind, which needs no test for zero. */
int __nv_ffs(int);
NVSHIM_BUILTIN int __ffs(int x) { return __nv_ffs(x); }
NVSHIM_BUILTIN int __ffsll(__nvshim_s64 x) { return 64 - __clzll(x & -(__nvshim_u64)x); }

/* The mask keeps prmt from replicating signs. */
NVSHIM_BUILTIN __nvshim_u32 __byte_perm(__nvshim_u32 x, __nvshim_u32 y, __nvshim_u32 selector) {
  return __nvvm_prmt(x, y, selector & 0x7777);
}

NVSHIM_BUILTIN __nvshim_u16 __nv_bswap16_impl(__nvshim_u16 x) { return __builtin_bswap16(x); }
NVSHIM_BUILTIN __nvshim_u32 __nv_bswap32_impl(__nvshim_u32 x) { return __builtin_bswap32(x); }
NVSHIM_BUILTIN __nvshim_u64 __nv_bswap64_impl(__nvshim_u64 x) { return __builtin_bswap64(x); }

#define NVSHIM_BIT_CAST(From, To, name) \
  NVSHIM_BUILTIN To name(From x) { return ((union { From from; To to; }){x}).to; }

NVSHIM_BIT_CAST(int, float, __int_as_float)
NVSHIM_BIT_CAST(float, int, __float_as_int)
NVSHIM_BIT_CAST(__nvshim_u32, float, __uint_as_float)
NVSHIM_BIT_CAST(float, __nvshim_u32, __float_as_uint)
NVSHIM_BIT_CAST(__nvshim_s64, double, __longlong_as_double)
NVSHIM_BIT_CAST(double, __nvshim_s64, __double_as_longlong)

NVSHIM_BUILTIN int __double2hiint(double x) { return __nvvm_d2i_hi(x); }
NVSHIM_BUILTIN int __double2loint(double x) { return __nvvm_d2i_lo(x); }
NVSHIM_BUILTIN double __hiloint2double(int high, int low) { return __nvvm_lohi_i2d(low, high); }

/* Funnel shifts, in the toolkits whose headers do not write them as inline PTX. */
#define NVSHIM_FUNNEL_SHIFT(name)                                                           \
  __nvshim_u32 __nvshim_##name(__nvshim_u32, __nvshim_u32, __nvshim_u32)                    \
      NVSHIM_INTRINSIC(#name ".clamp.i32");                                                 \
  NVSHIM_BUILTIN __nvshim_u32 __nv_##name##_clamp_impl(__nvshim_u32 high, __nvshim_u32 low, \
                                                       __nvshim_u32 shift) {                \
    return __nvshim_##name(high, low, shift);                                               \
  }                                                                                         \
  NVSHIM_BUILTIN __nvshim_u32 __nv_##name##_wrap_impl(__nvshim_u32 high, __nvshim_u32 low,  \
                                                      __nvshim_u32 shift) {                 \
    return __builtin_elementwise_##name(high, low, shift);                                  \
  }

NVSHIM_FUNNEL_SHIFT(fshl)
NVSHIM_FUNNEL_SHIFT(fshr)
