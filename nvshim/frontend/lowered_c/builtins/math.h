/* The math library: libdevice's functions, which read the ftz and sqrt options themselves. */

#define NVSHIM_LIBDEVICE(result, name, target, parameters, arguments)       \
  result __nv_##target parameters;                                          \
  NVSHIM_BUILTIN result name parameters { return __nv_##target arguments; }

/* Shapes, for a floating-point type T. */
#define NVSHIM_X(T, name, target) NVSHIM_LIBDEVICE(T, name, target, (T x), (x))
#define NVSHIM_XY(T, name, target) NVSHIM_LIBDEVICE(T, name, target, (T x, T y), (x, y))
#define NVSHIM_XYZ(T, name, target) NVSHIM_LIBDEVICE(T, name, target, (T x, T y, T z), (x, y, z))
#define NVSHIM_XYZW(T, name, target) \
  NVSHIM_LIBDEVICE(T, name, target, (T x, T y, T z, T w), (x, y, z, w))
#define NVSHIM_XN(T, name, target) NVSHIM_LIBDEVICE(T, name, target, (T x, int n), (x, n))
#define NVSHIM_NX(T, name, target) NVSHIM_LIBDEVICE(T, name, target, (int n, T x), (n, x))
#define NVSHIM_VECTOR(T, name, target) \
  NVSHIM_LIBDEVICE(T, name, target, (int n, const T *p), (n, p))
#define NVSHIM_SINCOS(T, name, target) \
  NVSHIM_LIBDEVICE(void, name, target, (T x, T *s, T *c), (x, s, c))
#define NVSHIM_TO_INT(T, name, target) NVSHIM_LIBDEVICE(int, name, target, (T x), (x))
#define NVSHIM_TO_S64(T, name, target) NVSHIM_LIBDEVICE(__nvshim_s64, name, target, (T x), (x))
#define NVSHIM_FREXP(T, name, target) NVSHIM_LIBDEVICE(T, name, target, (T x, int *e), (x, e))
#define NVSHIM_MODF(T, name, target) NVSHIM_LIBDEVICE(T, name, target, (T x, T *i), (x, i))
#define NVSHIM_REMQUO(T, name, target) \
  NVSHIM_LIBDEVICE(T, name, target, (T x, T y, int *q), (x, y, q))
#define NVSHIM_TAG(T, name, target) NVSHIM_LIBDEVICE(T, name, target, (const char *tag), (tag))

/* A function in double precision, and its single-precision form with an "f". */
#define NVSHIM_BOTH(shape, name) shape(double, name, name) shape(float, name##f, name##f)

/* The same with an approximate form __namef, which --use_fast_math puts in place of namef. */
#if NVSHIM_FAST_MATH
#define NVSHIM_SINGLE(shape, name) shape(float, name##f, fast_##name##f)
#else
#define NVSHIM_SINGLE(shape, name) shape(float, name##f, name##f)
#endif
#define NVSHIM_WITH_FAST(shape, name) \
  shape(double, name, name) NVSHIM_SINGLE(shape, name) shape(float, __##name##f, fast_##name##f)

NVSHIM_WITH_FAST(NVSHIM_X, sin)
NVSHIM_WITH_FAST(NVSHIM_X, cos)
NVSHIM_WITH_FAST(NVSHIM_X, tan)
NVSHIM_WITH_FAST(NVSHIM_X, tanh)
NVSHIM_WITH_FAST(NVSHIM_X, exp)
NVSHIM_WITH_FAST(NVSHIM_X, exp10)
NVSHIM_WITH_FAST(NVSHIM_X, log)
NVSHIM_WITH_FAST(NVSHIM_X, log2)
NVSHIM_WITH_FAST(NVSHIM_X, log10)
NVSHIM_WITH_FAST(NVSHIM_XY, pow)
NVSHIM_WITH_FAST(NVSHIM_SINCOS, sincos)

NVSHIM_BOTH(NVSHIM_X, acos)
NVSHIM_BOTH(NVSHIM_X, acosh)
NVSHIM_BOTH(NVSHIM_X, asin)
NVSHIM_BOTH(NVSHIM_X, asinh)
NVSHIM_BOTH(NVSHIM_X, atan)
NVSHIM_BOTH(NVSHIM_X, atanh)
NVSHIM_BOTH(NVSHIM_X, cbrt)
NVSHIM_BOTH(NVSHIM_X, ceil)
NVSHIM_BOTH(NVSHIM_X, cosh)
NVSHIM_BOTH(NVSHIM_X, cospi)
NVSHIM_BOTH(NVSHIM_X, cyl_bessel_i0)
NVSHIM_BOTH(NVSHIM_X, cyl_bessel_i1)
NVSHIM_BOTH(NVSHIM_X, erf)
NVSHIM_BOTH(NVSHIM_X, erfc)
NVSHIM_BOTH(NVSHIM_X, erfcinv)
NVSHIM_BOTH(NVSHIM_X, erfcx)
NVSHIM_BOTH(NVSHIM_X, erfinv)
NVSHIM_BOTH(NVSHIM_X, exp2)
NVSHIM_BOTH(NVSHIM_X, expm1)
NVSHIM_BOTH(NVSHIM_X, fabs)
NVSHIM_BOTH(NVSHIM_X, floor)
NVSHIM_BOTH(NVSHIM_X, j0)
NVSHIM_BOTH(NVSHIM_X, j1)
NVSHIM_BOTH(NVSHIM_X, lgamma)
NVSHIM_BOTH(NVSHIM_X, log1p)
NVSHIM_BOTH(NVSHIM_X, logb)
NVSHIM_BOTH(NVSHIM_X, nearbyint)
NVSHIM_BOTH(NVSHIM_X, normcdf)
NVSHIM_BOTH(NVSHIM_X, normcdfinv)
NVSHIM_BOTH(NVSHIM_X, rcbrt)
NVSHIM_BOTH(NVSHIM_X, rint)
NVSHIM_BOTH(NVSHIM_X, round)
NVSHIM_BOTH(NVSHIM_X, rsqrt)
NVSHIM_BOTH(NVSHIM_X, sinh)
NVSHIM_BOTH(NVSHIM_X, sinpi)
NVSHIM_BOTH(NVSHIM_X, sqrt)
NVSHIM_BOTH(NVSHIM_X, tgamma)
NVSHIM_BOTH(NVSHIM_X, trunc)
NVSHIM_BOTH(NVSHIM_X, y0)
NVSHIM_BOTH(NVSHIM_X, y1)
NVSHIM_BOTH(NVSHIM_XY, atan2)
NVSHIM_BOTH(NVSHIM_XY, copysign)
NVSHIM_BOTH(NVSHIM_XY, fdim)
NVSHIM_BOTH(NVSHIM_XY, fmax)
NVSHIM_BOTH(NVSHIM_XY, fmin)
NVSHIM_BOTH(NVSHIM_XY, fmod)
NVSHIM_BOTH(NVSHIM_XY, hypot)
NVSHIM_BOTH(NVSHIM_XY, nextafter)
NVSHIM_BOTH(NVSHIM_XY, remainder)
NVSHIM_BOTH(NVSHIM_XY, rhypot)
NVSHIM_BOTH(NVSHIM_XYZ, fma)
NVSHIM_BOTH(NVSHIM_XYZ, norm3d)
NVSHIM_BOTH(NVSHIM_XYZ, rnorm3d)
NVSHIM_BOTH(NVSHIM_XYZW, norm4d)
NVSHIM_BOTH(NVSHIM_XYZW, rnorm4d)
NVSHIM_BOTH(NVSHIM_XN, ldexp)
NVSHIM_BOTH(NVSHIM_XN, scalbn)
NVSHIM_BOTH(NVSHIM_NX, jn)
NVSHIM_BOTH(NVSHIM_NX, yn)
NVSHIM_BOTH(NVSHIM_VECTOR, norm)
NVSHIM_BOTH(NVSHIM_VECTOR, rnorm)
NVSHIM_BOTH(NVSHIM_SINCOS, sincospi)
NVSHIM_BOTH(NVSHIM_TO_INT, ilogb)
NVSHIM_BOTH(NVSHIM_TO_S64, llrint)
NVSHIM_BOTH(NVSHIM_FREXP, frexp)
NVSHIM_BOTH(NVSHIM_MODF, modf)
NVSHIM_BOTH(NVSHIM_REMQUO, remquo)
NVSHIM_BOTH(NVSHIM_TAG, nan)

NVSHIM_XN(double, __nvshim_powi, powi)
NVSHIM_XN(float, __nvshim_powif, powif)
NVSHIM_X(float, __saturatef, saturatef)
NVSHIM_XY(float, __fdividef, fast_fdividef)

/* Sine and cosine of a number of turns. They flush to zero whatever the options. */
#define NVSHIM_OF_TURNS(name)                               \
  NVSHIM_BUILTIN float __##name##2pif(float x) {            \
    __asm__(#name ".approx.2pi.ftz.f32 %0, %0;" : "+f"(x)); \
    return x;                                               \
  }

NVSHIM_OF_TURNS(sin)
NVSHIM_OF_TURNS(cos)
NVSHIM_BUILTIN void __sincos2pif(float x, float *s, float *c) {
  *s = __sin2pif(x);
  *c = __cos2pif(x);
}

/* libdevice's llround is undefined in LLVM for a constant out of range, where nvcc saturates. */
NVSHIM_BUILTIN __nvshim_s64 llround(double x) { return __nvvm_d2ll_rz(round(x)); }
NVSHIM_TO_S64(float, llroundf, llroundf)

NVSHIM_BUILTIN long lrint(double x) { return llrint(x); }
NVSHIM_BUILTIN long lrintf(float x) { return llrintf(x); }
NVSHIM_BUILTIN long lround(double x) { return llround(x); }
NVSHIM_BUILTIN long lroundf(float x) { return llroundf(x); }

NVSHIM_BUILTIN int __nvshim_clamp_exponent(long n) {
  return n > __INT_MAX__ ? __INT_MAX__ : n < -__INT_MAX__ - 1 ? -__INT_MAX__ - 1 : n;
}
NVSHIM_BUILTIN double scalbln(double x, long n) { return scalbn(x, __nvshim_clamp_exponent(n)); }
NVSHIM_BUILTIN float scalblnf(float x, long n) { return scalbnf(x, __nvshim_clamp_exponent(n)); }

#define NVSHIM_CLASSIFY(name, single_target, double_target)     \
  NVSHIM_TO_INT(float, name##f, single_target)                  \
  NVSHIM_TO_INT(double, name, double_target)                    \
  NVSHIM_BUILTIN int name##l(long double x) { return name(x); }

NVSHIM_CLASSIFY(__finite, finitef, isfinited)
NVSHIM_CLASSIFY(__isinf, isinff, isinfd)
NVSHIM_CLASSIFY(__isnan, isnanf, isnand)
NVSHIM_CLASSIFY(__signbit, signbitf, signbitd)

/* The operator / is printed as fdivide and fdividef, and compiles as a user's own call does. */
NVSHIM_BUILTIN double fdivide(double x, double y) { return x / y; }

float __nvshim_div_full(float, float) NVSHIM_INTRINSIC("div.full");
float __nvshim_div_full_ftz(float, float) NVSHIM_INTRINSIC("div.full.ftz");

NVSHIM_BUILTIN float fdividef(float x, float y) {
#if NVSHIM_PREC_DIV
  return x / y;
#elif NVSHIM_FAST_MATH && NVSHIM_FTZ
  return __nvvm_div_approx_ftz_f(x, y);
#elif NVSHIM_FAST_MATH
  return __nvvm_div_approx_f(x, y);
#elif NVSHIM_FTZ
  return __nvshim_div_full_ftz(x, y);
#else
  return __nvshim_div_full(x, y);
#endif
}
