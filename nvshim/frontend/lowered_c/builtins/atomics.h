/* atomicAdd and its kin: relaxed, at the scope of the device, a block or the system.
 *
 * Those of device scope are LLVM's own instructions; ir_repairs.py adds the scope, which clang
 * cannot. The others are PTX, because LLVM 22 drops the scope of an atomicrmw, and its scoped
 * intrinsics compare unsigned values as signed.
 */

#define NVSHIM_SCOPED(T, constraint, name, instruction)                             \
  NVSHIM_BUILTIN T name(T *p, T value) {                                            \
    T old;                                                                          \
    __asm__ volatile(instruction " %0, [%1], %2;"                                   \
                     : "=" constraint(old) : "l"(p), constraint(value) : "memory"); \
    return old;                                                                     \
  }
#define NVSHIM_ATOMIC(T, constraint, name, operation, instruction)              \
  NVSHIM_BUILTIN T name(T *p, T value) { return NVSHIM_##operation(p, value); } \
  NVSHIM_SCOPED(T, constraint, name##_block, "atom.cta." instruction)           \
  NVSHIM_SCOPED(T, constraint, name##_system, "atom.sys." instruction)

#define NVSHIM_ADD(p, value) __atomic_fetch_add(p, value, __ATOMIC_RELAXED)
#define NVSHIM_MIN(p, value) __atomic_fetch_min(p, value, __ATOMIC_RELAXED)
#define NVSHIM_MAX(p, value) __atomic_fetch_max(p, value, __ATOMIC_RELAXED)
#define NVSHIM_AND(p, value) __atomic_fetch_and(p, value, __ATOMIC_RELAXED)
#define NVSHIM_OR(p, value) __atomic_fetch_or(p, value, __ATOMIC_RELAXED)
#define NVSHIM_XOR(p, value) __atomic_fetch_xor(p, value, __ATOMIC_RELAXED)
#define NVSHIM_EXCHANGE(p, value) __atomic_exchange_n(p, value, __ATOMIC_RELAXED)
#define NVSHIM_EXCHANGE_FLOAT(p, value) \
  __int_as_float(NVSHIM_EXCHANGE((int *)p, __float_as_int(value)))
#define NVSHIM_INC(p, limit) \
  __scoped_atomic_fetch_uinc(p, limit, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)
#define NVSHIM_DEC(p, limit) \
  __scoped_atomic_fetch_udec(p, limit, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)

#define NVSHIM_ORDERING(T, constraint, prefix, type)                \
  NVSHIM_ATOMIC(T, constraint, prefix##AtomicMin, MIN, "min." type) \
  NVSHIM_ATOMIC(T, constraint, prefix##AtomicMax, MAX, "max." type)
#define NVSHIM_BITWISE(T, constraint, prefix, bits)                   \
  NVSHIM_ATOMIC(T, constraint, prefix##AtomicAnd, AND, "and.b" #bits) \
  NVSHIM_ATOMIC(T, constraint, prefix##AtomicOr, OR, "or.b" #bits)    \
  NVSHIM_ATOMIC(T, constraint, prefix##AtomicXor, XOR, "xor.b" #bits)

#define NVSHIM_SCOPED_CAS(T, constraint, name, instruction)                         \
  NVSHIM_BUILTIN T name(T *p, T expected, T value) {                                \
    T old;                                                                          \
    __asm__ volatile(instruction " %0, [%1], %2, %3;"                               \
                     : "=" constraint(old)                                          \
                     : "l"(p), constraint(expected), constraint(value) : "memory"); \
    return old;                                                                     \
  }

#define NVSHIM_INTEGER_ATOMICS(T, constraint, prefix, sign, bits)                            \
  NVSHIM_ORDERING(T, constraint, prefix, sign #bits)                                         \
  NVSHIM_BITWISE(T, constraint, prefix, bits)                                                \
  NVSHIM_ATOMIC(T, constraint, prefix##AtomicAdd, ADD, "add.u" #bits)                        \
  NVSHIM_ATOMIC(T, constraint, prefix##AtomicExch, EXCHANGE, "exch.b" #bits)                 \
  NVSHIM_SCOPED_CAS(T, constraint, prefix##AtomicCAS_block, "atom.cta.cas.b" #bits)          \
  NVSHIM_SCOPED_CAS(T, constraint, prefix##AtomicCAS_system, "atom.sys.cas.b" #bits)         \
  NVSHIM_BUILTIN T prefix##AtomicCAS(T *p, T expected, T value) {                            \
    __atomic_compare_exchange_n(p, &expected, value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
    return expected;                                                                         \
  }

NVSHIM_INTEGER_ATOMICS(int, "r", __i, "s", 32)
NVSHIM_INTEGER_ATOMICS(__nvshim_u32, "r", __u, "u", 32)
NVSHIM_INTEGER_ATOMICS(__nvshim_u64, "l", __ull, "u", 64)
NVSHIM_ORDERING(__nvshim_s64, "l", __ill, "s64")
NVSHIM_BITWISE(__nvshim_s64, "l", __ll, 64)
NVSHIM_ATOMIC(__nvshim_u32, "r", __uAtomicInc, INC, "inc.u32")
NVSHIM_ATOMIC(__nvshim_u32, "r", __uAtomicDec, DEC, "dec.u32")
NVSHIM_ATOMIC(float, "f", __fAtomicExch, EXCHANGE_FLOAT, "exch.b32")
NVSHIM_ATOMIC(float, "f", __fAtomicAdd, ADD, "add.f32")
NVSHIM_ATOMIC(double, "d", __dAtomicAdd, ADD, "add.f64")

/* LLVM would make this a loop over the surrounding 32 bits. */
NVSHIM_SCOPED_CAS(__nvshim_u16, "h", __usAtomicCAS, "atom.cas.b16")

/* Vectors and 128 bits, from sm_90. The operands of the last two are aligned to 16 bytes. */
#define NVSHIM_WIDE_ATOMICS(suffix, atom)                                                         \
  NVSHIM_BUILTIN struct float2 __f2AtomicAdd##suffix(struct float2 *p, struct float2 value) {     \
    struct float2 old;                                                                            \
    __asm__ volatile(atom ".add.v2.f32 {%0, %1}, [%2], {%3, %4};"                                 \
                     : "=f"(old.x), "=f"(old.y) : "l"(p), "f"(value.x), "f"(value.y) : "memory"); \
    return old;                                                                                   \
  }                                                                                               \
  NVSHIM_BUILTIN struct float4 __f4AtomicAdd##suffix(struct float4 *p, struct float4 value) {     \
    struct float4 old;                                                                            \
    __asm__ volatile(atom ".add.v4.f32 {%0, %1, %2, %3}, [%4], {%5, %6, %7, %8};"                 \
                     : "=f"(old.x), "=f"(old.y), "=f"(old.z), "=f"(old.w)                         \
                     : "l"(p), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w)             \
                     : "memory");                                                                 \
    return old;                                                                                   \
  }                                                                                               \
  NVSHIM_BUILTIN void __u128AtomicExch##suffix(void *p, void *value, void *old) {                 \
    __asm__ volatile(atom ".exch.b128 %0, [%1], %2;"                                              \
                     : "=q"(*(__uint128_t *)old) : "l"(p), "q"(*(__uint128_t *)value)             \
                     : "memory");                                                                 \
  }                                                                                               \
  NVSHIM_BUILTIN void __u128AtomicCAS##suffix(void *p, void *expected, void *value, void *old) {  \
    __asm__ volatile(atom ".cas.b128 %0, [%1], %2, %3;"                                           \
                     : "=q"(*(__uint128_t *)old)                                                  \
                     : "l"(p), "q"(*(__uint128_t *)expected), "q"(*(__uint128_t *)value)          \
                     : "memory");                                                                 \
  }

#if NVSHIM_SM >= 90
NVSHIM_WIDE_ATOMICS(, "atom")
NVSHIM_WIDE_ATOMICS(_block, "atom.cta")
NVSHIM_WIDE_ATOMICS(_system, "atom.sys")
#endif
