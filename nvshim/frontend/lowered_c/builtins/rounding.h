/* Arithmetic and conversions with a named rounding mode. None of them is ever fused. */

#define NVSHIM_EVERY_MODE(shape, T, name)                               \
  shape(T, __##name##_rn, name##_rn) shape(T, __##name##_rz, name##_rz) \
  shape(T, __##name##_ru, name##_ru) shape(T, __##name##_rd, name##_rd)

NVSHIM_EVERY_MODE(NVSHIM_XY, float, fadd)
NVSHIM_EVERY_MODE(NVSHIM_XY, float, fsub)
NVSHIM_EVERY_MODE(NVSHIM_XY, float, fmul)
NVSHIM_EVERY_MODE(NVSHIM_XY, float, fdiv)
NVSHIM_EVERY_MODE(NVSHIM_X, float, frcp)
NVSHIM_EVERY_MODE(NVSHIM_X, float, fsqrt)
NVSHIM_EVERY_MODE(NVSHIM_XYZ, float, fmaf)
NVSHIM_EVERY_MODE(NVSHIM_XYZ, float, fmaf_ieee)
NVSHIM_X(float, __frsqrt_rn, frsqrt_rn)

NVSHIM_EVERY_MODE(NVSHIM_XY, double, dadd)
NVSHIM_EVERY_MODE(NVSHIM_XY, double, dsub)
NVSHIM_EVERY_MODE(NVSHIM_XY, double, dmul)
NVSHIM_EVERY_MODE(NVSHIM_XY, double, ddiv)
NVSHIM_EVERY_MODE(NVSHIM_X, double, drcp)
NVSHIM_EVERY_MODE(NVSHIM_X, double, dsqrt)
NVSHIM_EVERY_MODE(NVSHIM_XYZ, double, fma)

#define NVSHIM_CONVERT_IN(From, To, name) NVSHIM_LIBDEVICE(To, __##name, name, (From x), (x))
#define NVSHIM_CONVERT(From, To, name)                                          \
  NVSHIM_CONVERT_IN(From, To, name##_rn) NVSHIM_CONVERT_IN(From, To, name##_rz) \
  NVSHIM_CONVERT_IN(From, To, name##_ru) NVSHIM_CONVERT_IN(From, To, name##_rd)

NVSHIM_CONVERT(float, int, float2int)
NVSHIM_CONVERT(float, __nvshim_u32, float2uint)
NVSHIM_CONVERT(float, __nvshim_s64, float2ll)
NVSHIM_CONVERT(float, __nvshim_u64, float2ull)
NVSHIM_CONVERT(int, float, int2float)
NVSHIM_CONVERT(__nvshim_u32, float, uint2float)
NVSHIM_CONVERT(__nvshim_s64, float, ll2float)
NVSHIM_CONVERT(__nvshim_u64, float, ull2float)
NVSHIM_CONVERT(double, float, double2float)
NVSHIM_CONVERT(double, int, double2int)
NVSHIM_CONVERT(double, __nvshim_u32, double2uint)
NVSHIM_CONVERT(double, __nvshim_s64, double2ll)
NVSHIM_CONVERT(double, __nvshim_u64, double2ull)
NVSHIM_CONVERT(__nvshim_s64, double, ll2double)
NVSHIM_CONVERT(__nvshim_u64, double, ull2double)
NVSHIM_CONVERT_IN(int, double, int2double_rn)
NVSHIM_CONVERT_IN(__nvshim_u32, double, uint2double_rn)

/* Two floats at once, from sm_100. */
#if NVSHIM_FTZ
#define NVSHIM_PAIR_TYPE ".ftz.f32x2"
#else
#define NVSHIM_PAIR_TYPE ".f32x2"
#endif

typedef union {
  struct float2 pair;
  __nvshim_u64 bits;
} __nvshim_pair;

#define NVSHIM_PAIR_BITS(x) "l"(((__nvshim_pair){x}).bits)
#define NVSHIM_PAIR_BINARY(name, instruction)                                \
  NVSHIM_BUILTIN struct float2 name(struct float2 x, struct float2 y) {      \
    __nvshim_pair result;                                                    \
    __asm__(instruction NVSHIM_PAIR_TYPE " %0, %1, %2;"                      \
            : "=l"(result.bits) : NVSHIM_PAIR_BITS(x), NVSHIM_PAIR_BITS(y)); \
    return result.pair;                                                      \
  }
#define NVSHIM_PAIR_MODE(mode, rounding)                                               \
  NVSHIM_PAIR_BINARY(__fadd2_##mode##_impl, "add" rounding)                            \
  NVSHIM_PAIR_BINARY(__fmul2_##mode##_impl, "mul" rounding)                            \
  NVSHIM_BUILTIN struct float2 __ffma2_##mode##_impl(struct float2 x, struct float2 y, \
                                                     struct float2 z) {                \
    __nvshim_pair result;                                                              \
    __asm__("fma" rounding NVSHIM_PAIR_TYPE " %0, %1, %2, %3;"                         \
            : "=l"(result.bits)                                                        \
            : NVSHIM_PAIR_BITS(x), NVSHIM_PAIR_BITS(y), NVSHIM_PAIR_BITS(z));          \
    return result.pair;                                                                \
  }

#if NVSHIM_SM >= 100
NVSHIM_PAIR_MODE(rn, ".rn")
NVSHIM_PAIR_MODE(rz, ".rz")
NVSHIM_PAIR_MODE(ru, ".rp")
NVSHIM_PAIR_MODE(rd, ".rm")
#endif
