/* The functions that nvcc's lowered C calls without defining them.
 *
 * Compiled after the toolkit's builtin_types.h, with NVSHIM_SM and the floating-point options
 * defined. __init__.py chooses the NVSHIM_USES_ macros, so a unit parses only what it calls.
 */

#define NVSHIM_BUILTIN static inline __attribute__((always_inline, nodebug))

/* Declares an LLVM intrinsic that clang has no builtin for. */
#define NVSHIM_INTRINSIC(name) __asm__("llvm.nvvm." name)

typedef unsigned short __nvshim_u16;
typedef unsigned int __nvshim_u32;
typedef unsigned long long __nvshim_u64;
typedef long long __nvshim_s64;
typedef __SIZE_TYPE__ __nvshim_size;

#include "integer.h"
#include "language.h"
#include "libc.h"
#include "math.h"
#include "memory.h"
#include "operators.h"
#include "warp.h"

#ifdef NVSHIM_USES_ROUNDING
#include "rounding.h"
#endif
#ifdef NVSHIM_USES_ATOMICS
#include "atomics.h"
#endif
#if defined(NVSHIM_USES_ORDERED_ATOMICS) && NVSHIM_SM >= 70
#include "ordered_atomics.h"
#endif
#ifdef NVSHIM_USES_SIMD
#include "simd.h"
#endif
#ifdef NVSHIM_USES_CLUSTERS
#include "clusters.h"
#endif
#ifdef NVSHIM_USES_READ_ONLY_LOADS
#include "read_only_loads.h"
#endif
#ifdef NVSHIM_USES_TEXTURES
#include "textures.h"
#include "surfaces.h"
#endif
