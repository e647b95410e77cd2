/* Compiler builtins, which the lowered C prints without "__builtin_" and without a declaration.
 *
 * They are macros, so that a program may use these ordinary words as names of its own. Each
 * begins with a cast: were it to meet a declaration of the same name, clang would refuse it.
 */

/* Through a function, because clang drops an assumption that holds a call. */
NVSHIM_BUILTIN void __nvshim_assume(_Bool condition) { __builtin_assume(condition); }

#define NVSHIM_FOR_TYPE(name, x) _Generic((x), float: name##f, default: name)(x)

#ifndef NVSHIM_REPLACES_assume
#define assume(condition) ((void)__nvshim_assume(condition))
#endif
#ifndef NVSHIM_REPLACES_assume_aligned
#define assume_aligned(...) ((void *)__builtin_assume_aligned(__VA_ARGS__))
#endif
#ifndef NVSHIM_REPLACES_unreachable
#define unreachable() ((void)__builtin_unreachable())
#endif
#ifndef NVSHIM_REPLACES_constant_p
#define constant_p(x) ((int)0)
#endif
#ifndef NVSHIM_REPLACES_alloca
#define alloca(size) ((void *)__builtin_alloca_with_align(size, 128))
#endif
#ifndef NVSHIM_REPLACES_clz
#define clz(x) ((int)__clz(x))
#endif
#ifndef NVSHIM_REPLACES_clzll
#define clzll(x) ((int)__clzll(x))
#endif
#ifndef NVSHIM_REPLACES_popcount
#define popcount(x) ((int)__popc(x))
#endif
#ifndef NVSHIM_REPLACES_popcountll
#define popcountll(x) ((int)__popcll(x))
#endif
#ifndef NVSHIM_REPLACES_ffs
#define ffs(x) ((int)__ffs(x))
#endif
#ifndef NVSHIM_REPLACES_ffsll
#define ffsll(x) ((int)__ffsll(x))
#endif
#ifndef NVSHIM_REPLACES_isnan
#define isnan(x) ((int)NVSHIM_FOR_TYPE(__isnan, x))
#endif
#ifndef NVSHIM_REPLACES_isinf
#define isinf(x) ((int)NVSHIM_FOR_TYPE(__isinf, x))
#endif
#ifndef NVSHIM_REPLACES_isfinite
#define isfinite(x) ((int)NVSHIM_FOR_TYPE(__finite, x))
#endif
#ifndef NVSHIM_REPLACES_signbit
#define signbit(x) ((int)NVSHIM_FOR_TYPE(__signbit, x))
#endif
#ifndef NVSHIM_REPLACES_powi
#define powi(x, n) ((double)__nvshim_powi(x, n))
#endif
#ifndef NVSHIM_REPLACES_powif
#define powif(x, n) ((float)__nvshim_powif(x, n))
#endif
#ifndef NVSHIM_REPLACES_add_overflow
#define add_overflow(...) ((_Bool)__builtin_add_overflow(__VA_ARGS__))
#endif
#ifndef NVSHIM_REPLACES_sub_overflow
#define sub_overflow(...) ((_Bool)__builtin_sub_overflow(__VA_ARGS__))
#endif
#ifndef NVSHIM_REPLACES_mul_overflow
#define mul_overflow(...) ((_Bool)__builtin_mul_overflow(__VA_ARGS__))
#endif

/* Bit casts and copies of arrays. __init__.py moves the alignment out of the name. */
#define __gen_nvvm_memcpy memcpy
#define __gen_nvvm_memset memset

#define NVSHIM_ALIGNED(bytes, p) (struct { _Alignas(bytes) char first; } *)(p)
#define __nvshim_memcpy(bytes, to, from, size) \
  __builtin_memcpy(NVSHIM_ALIGNED(bytes, to), NVSHIM_ALIGNED(bytes, from), size)
#define __nvshim_memset(bytes, to, value, size) \
  __builtin_memset(NVSHIM_ALIGNED(bytes, to), value, size)
