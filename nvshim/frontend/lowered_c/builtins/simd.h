/* Arithmetic on the two halves or four bytes of a word, such as __vadd2 and __vcmpgtu4.
 *
 * The GPU has an instruction for few of them. The rest work on all lanes at once in one word,
 * and keep carries from crossing lanes. A comparison leaves its answer in each lane's top bit.
 */

#define NVSHIM_UNARY(name, value) \
  NVSHIM_BUILTIN __nvshim_u32 name(__nvshim_u32 a) { return value; }
#define NVSHIM_BINARY(name, value) \
  NVSHIM_BUILTIN __nvshim_u32 name(__nvshim_u32 a, __nvshim_u32 b) { return value; }

/* The top and bottom bit of each lane, and each lane filled with its top bit. */
#define NVSHIM_TOP2 0x80008000u
#define NVSHIM_TOP4 0x80808080u
#define NVSHIM_BOTTOM2 0x00010001u
#define NVSHIM_BOTTOM4 0x01010101u
NVSHIM_UNARY(__nvshim_fill2, __nvvm_prmt(a, 0, 0xbb99))
NVSHIM_UNARY(__nvshim_fill4, __nvvm_prmt(a, 0, 0xba98))

NVSHIM_BUILTIN __nvshim_u32 __nvshim_select(__nvshim_u32 mask, __nvshim_u32 a, __nvshim_u32 b) {
  return (a & mask) | (b & ~mask);
}

#define NVSHIM_COMPARISON(n, name, top_bits)                                   \
  NVSHIM_BINARY(__vcmp##name##n, __nvshim_fill##n(top_bits))                   \
  NVSHIM_BINARY(__vset##name##n, ((top_bits) & NVSHIM_TOP##n) >> (32 / n - 1))

/* Where the top bits differ, one of them decides a > b: a's, or with signs b's. Elsewhere it is
 * the carry of a + ~b into the top bit. */
#define NVSHIM_ORDER(n, sign, top, decides)                                \
  NVSHIM_BINARY(__nvshim_greater_##sign##n,                                \
                __nvshim_select(a ^ b, decides, (a & ~top) + (~b & ~top))) \
  NVSHIM_COMPARISON(n, gt##sign, __nvshim_greater_##sign##n(a, b))         \
  NVSHIM_COMPARISON(n, le##sign, ~__nvshim_greater_##sign##n(a, b))        \
  NVSHIM_COMPARISON(n, lt##sign, __nvshim_greater_##sign##n(b, a))         \
  NVSHIM_COMPARISON(n, ge##sign, ~__nvshim_greater_##sign##n(b, a))

#define NVSHIM_COMPARISONS(n, top)                        \
  NVSHIM_UNARY(__nvshim_zero##n, (top - (a & ~top)) & ~a) \
  NVSHIM_COMPARISON(n, eq, __nvshim_zero##n(a ^ b))       \
  NVSHIM_COMPARISON(n, ne, ~__nvshim_zero##n(a ^ b))      \
  NVSHIM_ORDER(n, u, top, a)                              \
  NVSHIM_ORDER(n, s, top, b)

NVSHIM_COMPARISONS(2, NVSHIM_TOP2)
NVSHIM_COMPARISONS(4, NVSHIM_TOP4)

#define NVSHIM_ADD_MIN_MAX(n, top)                                      \
  NVSHIM_BINARY(__vadd##n, ((a & ~top) + (b & ~top)) ^ ((a ^ b) & top)) \
  NVSHIM_BINARY(__vmaxu##n, __nvshim_select(__vcmpgtu##n(a, b), a, b))  \
  NVSHIM_BINARY(__vminu##n, __nvshim_select(__vcmpgtu##n(a, b), b, a))  \
  NVSHIM_BINARY(__vmaxs##n, __nvshim_select(__vcmpgts##n(a, b), a, b))  \
  NVSHIM_BINARY(__vmins##n, __nvshim_select(__vcmpgts##n(a, b), b, a))

NVSHIM_ADD_MIN_MAX(4, NVSHIM_TOP4)

#if NVSHIM_SM < 90
NVSHIM_ADD_MIN_MAX(2, NVSHIM_TOP2)
#else
typedef short __nvshim_s16x2 __attribute__((vector_size(4)));
typedef __nvshim_u16 __nvshim_u16x2 __attribute__((vector_size(4)));
#define NVSHIM_HALVES(name, operation, T) \
  NVSHIM_BINARY(name, (__nvshim_u32)__builtin_elementwise_##operation((T)a, (T)b))

NVSHIM_BINARY(__vadd2, (__nvshim_u32)((__nvshim_u16x2)a + (__nvshim_u16x2)b))
NVSHIM_HALVES(__vmaxu2, max, __nvshim_u16x2)
NVSHIM_HALVES(__vminu2, min, __nvshim_u16x2)
NVSHIM_HALVES(__vmaxs2, max, __nvshim_s16x2)
NVSHIM_HALVES(__vmins2, min, __nvshim_s16x2)
#endif

#define NVSHIM_DIFFERENCE(name, instruction)                                         \
  NVSHIM_BUILTIN __nvshim_u32 name(__nvshim_u32 a, __nvshim_u32 b) {                 \
    __nvshim_u32 result;                                                             \
    __asm__(instruction " %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(0)); \
    return result;                                                                   \
  }

NVSHIM_DIFFERENCE(__vabsdiffu4, "vabsdiff4.u32.u32.u32")
NVSHIM_DIFFERENCE(__vsadu4, "vabsdiff4.u32.u32.u32.add")
NVSHIM_BINARY(__vabsdiffu2, __vmaxu2(a, b) - __vminu2(a, b))
NVSHIM_BINARY(__vsadu2, __usad(a >> 16, b >> 16, __usad(a & 0xffff, b & 0xffff, 0)))

/* A signed sum overflows towards the sign of a. The signed average rounds away from zero. */
#define NVSHIM_DERIVED(n, top, bottom)                                                \
  NVSHIM_BINARY(__vsub##n, ((a | top) - (b & ~top)) ^ (~(a ^ b) & top))               \
  NVSHIM_BINARY(__vhaddu##n, (a & b) + (((a ^ b) & ~bottom) >> 1))                    \
  NVSHIM_BINARY(__vavgu##n, (a | b) - (((a ^ b) & ~bottom) >> 1))                     \
  NVSHIM_BUILTIN __nvshim_u32 __nvshim_saturate##n(__nvshim_u32 a, __nvshim_u32 b,    \
                                                   __nvshim_u32 sum) {                \
    __nvshim_u32 overflow = __nvshim_fill##n((sum ^ a) & (sum ^ b));                  \
    return __nvshim_select(overflow, __nvshim_fill##n(a) ^ ~top, sum);                \
  }                                                                                   \
  NVSHIM_BINARY(__vaddss##n, __nvshim_saturate##n(a, b, __vadd##n(a, b)))             \
  NVSHIM_BINARY(__vsubss##n, __nvshim_saturate##n(a, ~b, __vsub##n(a, b)))            \
  NVSHIM_BINARY(__vaddus##n, a + __vminu##n(~a, b))                                   \
  NVSHIM_BINARY(__vsubus##n, __vmaxu##n(a, b) - b)                                    \
  NVSHIM_UNARY(__vneg##n, __vsub##n(0, a))                                            \
  NVSHIM_UNARY(__vnegss##n, __vneg##n(a) ^ __nvshim_fill##n(a & __vneg##n(a)))        \
  NVSHIM_BINARY(__vabsdiffs##n, __vabsdiffu##n(a ^ top, b ^ top))                     \
  NVSHIM_BINARY(__vsads##n, __vsadu##n(a ^ top, b ^ top))                             \
  NVSHIM_UNARY(__vabs##n, (a ^ __nvshim_fill##n(a)) + (__nvshim_fill##n(a) & bottom)) \
  NVSHIM_UNARY(__vabsss##n, __vabs##n(a) ^ __nvshim_fill##n(__vabs##n(a)))            \
  NVSHIM_BUILTIN __nvshim_u32 __vavgs##n(__nvshim_u32 a, __nvshim_u32 b) {            \
    __nvshim_u32 down = __vhaddu##n(a ^ top, b ^ top) ^ top;                          \
    return down + ((a ^ b) & bottom & ~__nvshim_fill##n(down));                       \
  }

NVSHIM_DERIVED(2, NVSHIM_TOP2, NVSHIM_BOTTOM2)
NVSHIM_DERIVED(4, NVSHIM_TOP4, NVSHIM_BOTTOM4)

/* Dot products, in the toolkits whose headers do not write them as inline PTX. */
#define NVSHIM_DOT_PRODUCTS(T, s)                                                \
  T __nvshim_dp4a_##s(T, T, T) NVSHIM_INTRINSIC("idp4a." #s "." #s);             \
  T __nvshim_dp2a_##s(T, T, _Bool high, T) NVSHIM_INTRINSIC("idp2a." #s "." #s); \
  NVSHIM_BUILTIN T __nv_idp4a_##s##_##s##_impl(T a, T b, T c) {                  \
    return __nvshim_dp4a_##s(a, b, c);                                           \
  }                                                                              \
  NVSHIM_BUILTIN T __nv_idp2a_lo_##s##_##s##_impl(T a, T b, T c) {               \
    return __nvshim_dp2a_##s(a, b, 0, c);                                        \
  }                                                                              \
  NVSHIM_BUILTIN T __nv_idp2a_hi_##s##_##s##_impl(T a, T b, T c) {               \
    return __nvshim_dp2a_##s(a, b, 1, c);                                        \
  }

NVSHIM_DOT_PRODUCTS(int, s)
NVSHIM_DOT_PRODUCTS(__nvshim_u32, u)
