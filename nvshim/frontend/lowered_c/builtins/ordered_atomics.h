/* __nv_atomic_*: atomics with a memory order and a scope, from sm_70.
 *
 * Both are constants, so clang emits only the branch that they choose. They are PTX because
 * LLVM 22 drops the order and scope of an atomicrmw.
 */

enum {
  NVSHIM_RELAXED, NVSHIM_CONSUME, NVSHIM_ACQUIRE, NVSHIM_RELEASE, NVSHIM_ACQ_REL, NVSHIM_SEQ_CST
};
enum { NVSHIM_THREAD, NVSHIM_BLOCK, NVSHIM_CLUSTER, NVSHIM_DEVICE, NVSHIM_SYSTEM };

#define NVSHIM_IN_SCOPE(scope, opcode, ...)                                                  \
  if ((scope) <= NVSHIM_BLOCK) __asm__ volatile(opcode ".cta" __VA_ARGS__ : "memory");       \
  else if ((scope) == NVSHIM_CLUSTER && NVSHIM_SM >= 90)                                     \
    __asm__ volatile(opcode ".cluster" __VA_ARGS__ : "memory");                              \
  else if ((scope) <= NVSHIM_DEVICE) __asm__ volatile(opcode ".gpu" __VA_ARGS__ : "memory"); \
  else __asm__ volatile(opcode ".sys" __VA_ARGS__ : "memory");

/* CUDA 13.0 makes every other order a full fence, even the relaxed one. */
#define __nv_atomic_thread_fence(order, scope)                                          \
  ({                                                                                    \
    if ((order) == NVSHIM_ACQ_REL) { NVSHIM_IN_SCOPE(scope, "fence.acq_rel", ";" : :) } \
    else { NVSHIM_IN_SCOPE(scope, "fence.sc", ";" : :) }                                \
  })

/* A sequentially consistent access is a fence, then an access that acquires if it reads. */
#define NVSHIM_ACQUIRES(order) ((order) != NVSHIM_RELAXED && (order) != NVSHIM_RELEASE)
#define NVSHIM_RELEASES(order) ((order) == NVSHIM_RELEASE || (order) == NVSHIM_ACQ_REL)
#define NVSHIM_IN_ORDER(acquires, releases, order, scope, opcode, ...)                     \
  if ((order) == NVSHIM_SEQ_CST) { NVSHIM_IN_SCOPE(scope, "fence.sc", ";" : :) }           \
  if ((acquires) && (releases)) { NVSHIM_IN_SCOPE(scope, opcode ".acq_rel", __VA_ARGS__) } \
  else if (acquires) { NVSHIM_IN_SCOPE(scope, opcode ".acquire", __VA_ARGS__) }            \
  else if (releases) { NVSHIM_IN_SCOPE(scope, opcode ".release", __VA_ARGS__) }            \
  else { NVSHIM_IN_SCOPE(scope, opcode ".relaxed", __VA_ARGS__) }

/* By size in bytes: the C type, the register that holds it, and the PTX type. */
#define NVSHIM_BYTES_1 __nvshim_u16, "h", "b8"
#define NVSHIM_BYTES_2 __nvshim_u16, "h", "b16"
#define NVSHIM_BYTES_4 __nvshim_u32, "r", "b32"
#define NVSHIM_BYTES_8 __nvshim_u64, "l", "b64"
#define NVSHIM_BYTES_16 __uint128_t, "q", "b128"
#define NVSHIM_SIZED(access, size, ...) NVSHIM_APPLY(access, NVSHIM_BYTES_##size, __VA_ARGS__)
#define NVSHIM_APPLY(access, ...) NVSHIM_ORDERED_##access(__VA_ARGS__)

#define NVSHIM_ORDERED_LOAD(T, constraint, type, p, order, scope)                        \
  ({                                                                                     \
    T __nvshim_old;                                                                      \
    NVSHIM_IN_ORDER(NVSHIM_ACQUIRES(order), 0, order, scope, "ld", "." type " %0, [%1];" \
                    : "=" constraint(__nvshim_old) : "l"(p))                             \
    __nvshim_old;                                                                        \
  })

#define NVSHIM_ORDERED_STORE(T, constraint, type, p, value, order, scope)                \
  ({                                                                                     \
    NVSHIM_IN_ORDER(0, NVSHIM_RELEASES(order), order, scope, "st", "." type " [%0], %1;" \
                    : : "l"(p), constraint((T)(value)))                                  \
  })

#define NVSHIM_UPDATE(operation, T, constraint, type, p, value, order, scope)             \
  ({                                                                                      \
    T __nvshim_old;                                                                       \
    NVSHIM_IN_ORDER(NVSHIM_ACQUIRES(order), NVSHIM_RELEASES(order), order, scope, "atom", \
                    "." operation "." type " %0, [%1], %2;"                               \
                    : "=" constraint(__nvshim_old) : "l"(p), constraint((T)(value)))      \
    __nvshim_old;                                                                         \
  })
#define NVSHIM_ORDERED_EXCHANGE(...) NVSHIM_UPDATE("exch", __VA_ARGS__)
#define NVSHIM_ORDERED_AND(...) NVSHIM_UPDATE("and", __VA_ARGS__)
#define NVSHIM_ORDERED_OR(...) NVSHIM_UPDATE("or", __VA_ARGS__)
#define NVSHIM_ORDERED_XOR(...) NVSHIM_UPDATE("xor", __VA_ARGS__)

/* One instruction serves both outcomes, so it has the orders of both. */
#define NVSHIM_ORDERED_COMPARE(T, constraint, type, p, expected, value, weak, success, failure, \
                               scope)                                                           \
  ({                                                                                            \
    T __nvshim_old, __nvshim_expected;                                                          \
    void *__nvshim_place = (expected);                                                          \
    memcpy(&__nvshim_expected, __nvshim_place, sizeof(T));                                      \
    enum { __nvshim_order = (success) > (failure) ? (success) : (failure) };                    \
    NVSHIM_IN_ORDER(NVSHIM_ACQUIRES(success) || NVSHIM_ACQUIRES(failure),                       \
                    NVSHIM_RELEASES(__nvshim_order),                                            \
                    __nvshim_order, scope, "atom",                                              \
                    ".cas." type " %0, [%1], %2, %3;" : "=" constraint(__nvshim_old)            \
                    : "l"(p), constraint(__nvshim_expected), constraint((T)(value)))            \
    memcpy(__nvshim_place, &__nvshim_old, sizeof(T));                                           \
    (char)(__nvshim_old == __nvshim_expected);                                                  \
  })

/* The forms for integers. */
#define __nv_atomic_load_1(...) (unsigned char)NVSHIM_SIZED(LOAD, 1, __VA_ARGS__)
#define __nv_atomic_load_2(...) NVSHIM_SIZED(LOAD, 2, __VA_ARGS__)
#define __nv_atomic_load_4(...) NVSHIM_SIZED(LOAD, 4, __VA_ARGS__)
#define __nv_atomic_load_8(...) NVSHIM_SIZED(LOAD, 8, __VA_ARGS__)
#define __nv_atomic_store_1(...) NVSHIM_SIZED(STORE, 1, __VA_ARGS__)
#define __nv_atomic_store_2(...) NVSHIM_SIZED(STORE, 2, __VA_ARGS__)
#define __nv_atomic_store_4(...) NVSHIM_SIZED(STORE, 4, __VA_ARGS__)
#define __nv_atomic_store_8(...) NVSHIM_SIZED(STORE, 8, __VA_ARGS__)
#define __nv_atomic_exchange_4(...) NVSHIM_SIZED(EXCHANGE, 4, __VA_ARGS__)
#define __nv_atomic_exchange_8(...) NVSHIM_SIZED(EXCHANGE, 8, __VA_ARGS__)
#define __nv_atomic_compare_exchange_2(...) NVSHIM_SIZED(COMPARE, 2, __VA_ARGS__)
#define __nv_atomic_compare_exchange_4(...) NVSHIM_SIZED(COMPARE, 4, __VA_ARGS__)
#define __nv_atomic_compare_exchange_8(...) NVSHIM_SIZED(COMPARE, 8, __VA_ARGS__)
#define __nv_atomic_fetch_and_4(...) NVSHIM_SIZED(AND, 4, __VA_ARGS__)
#define __nv_atomic_fetch_and_8(...) NVSHIM_SIZED(AND, 8, __VA_ARGS__)
#define __nv_atomic_fetch_or_4(...) NVSHIM_SIZED(OR, 4, __VA_ARGS__)
#define __nv_atomic_fetch_or_8(...) NVSHIM_SIZED(OR, 8, __VA_ARGS__)
#define __nv_atomic_fetch_xor_4(...) NVSHIM_SIZED(XOR, 4, __VA_ARGS__)
#define __nv_atomic_fetch_xor_8(...) NVSHIM_SIZED(XOR, 8, __VA_ARGS__)

/* Arithmetic, by size and by signed, unsigned or floating. */
#define __nv_atomic_fetch_add_4_s(...) NVSHIM_UPDATE("add", int, "r", "s32", __VA_ARGS__)
#define __nv_atomic_fetch_sub_4_s(p, x, ...) __nv_atomic_fetch_add_4_s(p, 0 - (x), __VA_ARGS__)
#define __nv_atomic_fetch_min_4_s(...) NVSHIM_UPDATE("min", int, "r", "s32", __VA_ARGS__)
#define __nv_atomic_fetch_max_4_s(...) NVSHIM_UPDATE("max", int, "r", "s32", __VA_ARGS__)
#define __nv_atomic_fetch_add_4_u(...) NVSHIM_UPDATE("add", __nvshim_u32, "r", "u32", __VA_ARGS__)
#define __nv_atomic_fetch_sub_4_u(p, x, ...) __nv_atomic_fetch_add_4_u(p, 0 - (x), __VA_ARGS__)
#define __nv_atomic_fetch_min_4_u(...) NVSHIM_UPDATE("min", __nvshim_u32, "r", "u32", __VA_ARGS__)
#define __nv_atomic_fetch_max_4_u(...) NVSHIM_UPDATE("max", __nvshim_u32, "r", "u32", __VA_ARGS__)
#define __nv_atomic_fetch_min_8_s(...) NVSHIM_UPDATE("min", __nvshim_s64, "l", "s64", __VA_ARGS__)
#define __nv_atomic_fetch_max_8_s(...) NVSHIM_UPDATE("max", __nvshim_s64, "l", "s64", __VA_ARGS__)
#define __nv_atomic_fetch_add_8_u(...) NVSHIM_UPDATE("add", __nvshim_u64, "l", "u64", __VA_ARGS__)
#define __nv_atomic_fetch_sub_8_u(p, x, ...) __nv_atomic_fetch_add_8_u(p, 0 - (x), __VA_ARGS__)
#define __nv_atomic_fetch_min_8_u(...) NVSHIM_UPDATE("min", __nvshim_u64, "l", "u64", __VA_ARGS__)
#define __nv_atomic_fetch_max_8_u(...) NVSHIM_UPDATE("max", __nvshim_u64, "l", "u64", __VA_ARGS__)
#define __nv_atomic_fetch_add_4_f(...) NVSHIM_UPDATE("add", float, "f", "f32", __VA_ARGS__)
#define __nv_atomic_fetch_sub_4_f(p, x, ...) __nv_atomic_fetch_add_4_f(p, 0 - (x), __VA_ARGS__)
#define __nv_atomic_fetch_add_8_f(...) NVSHIM_UPDATE("add", double, "d", "f64", __VA_ARGS__)
#define __nv_atomic_fetch_sub_8_f(p, x, ...) __nv_atomic_fetch_add_8_f(p, 0 - (x), __VA_ARGS__)

/* The forms for any type take its size first, and values through pointers. */
#define NVSHIM_FOR_SIZE(size, form, ...)                                           \
  __builtin_choose_expr(size == 1, form(1, __VA_ARGS__),                           \
  __builtin_choose_expr(size == 2, form(2, __VA_ARGS__),                           \
  __builtin_choose_expr(size == 4, form(4, __VA_ARGS__),                           \
  __builtin_choose_expr(size == 8, form(8, __VA_ARGS__), form(16, __VA_ARGS__)))))

#define NVSHIM_BITS_AT(size, p) \
  ({ __uint128_t __nvshim_bits = 0; memcpy(&__nvshim_bits, p, size); __nvshim_bits; })
#define NVSHIM_PUT_BITS(size, p, bits) \
  ({ __auto_type __nvshim_result = bits; (void)memcpy(p, &__nvshim_result, size); })

#define NVSHIM_LOAD_ANY(size, p, result, ...) \
  NVSHIM_PUT_BITS(size, result, NVSHIM_SIZED(LOAD, size, p, __VA_ARGS__))
#define NVSHIM_STORE_ANY(size, p, value, ...) \
  NVSHIM_SIZED(STORE, size, p, NVSHIM_BITS_AT(size, value), __VA_ARGS__)
#define NVSHIM_EXCHANGE_ANY(size, p, value, result, ...)                                     \
  NVSHIM_PUT_BITS(size, result,                                                              \
                  NVSHIM_SIZED(EXCHANGE, size, p, NVSHIM_BITS_AT(size, value), __VA_ARGS__))
#define NVSHIM_COMPARE_ANY(size, p, expected, value, ...) \
  NVSHIM_SIZED(COMPARE, size, p, expected, NVSHIM_BITS_AT(size, value), __VA_ARGS__)

#define __nv_atomic_load(size, ...) NVSHIM_FOR_SIZE(size, NVSHIM_LOAD_ANY, __VA_ARGS__)
#define __nv_atomic_store(size, ...) NVSHIM_FOR_SIZE(size, NVSHIM_STORE_ANY, __VA_ARGS__)
#define __nv_atomic_exchange(size, ...) NVSHIM_FOR_SIZE(size, NVSHIM_EXCHANGE_ANY, __VA_ARGS__)
#define __nv_atomic_compare_exchange(size, ...) \
  NVSHIM_FOR_SIZE(size, NVSHIM_COMPARE_ANY, __VA_ARGS__)
