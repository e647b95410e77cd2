/* __ldg, in the toolkits whose headers do not write it as inline PTX. */

#define NVSHIM_LOAD(T, name) \
  NVSHIM_BUILTIN T __nv_ldg_##name##_impl(const T *p) { return __nvvm_ldg_##name(p); }

#define NVSHIM_LOAD_VECTOR(T, Record, name, count)                                  \
  NVSHIM_BUILTIN void __nv_ldg_##name##count##_impl(const struct Record##count *p,  \
                                                    struct Record##count *result) { \
    typedef T vector __attribute__((ext_vector_type(count)));                       \
    *(vector *)result = __nvvm_ldg_##name##count((const vector *)p);                \
  }
#define NVSHIM_LOAD_UP_TO_2(T, Record, name) \
  NVSHIM_LOAD(T, name) NVSHIM_LOAD_VECTOR(T, Record, name, 2)
#define NVSHIM_LOAD_UP_TO_4(T, Record, name) \
  NVSHIM_LOAD_UP_TO_2(T, Record, name) NVSHIM_LOAD_VECTOR(T, Record, name, 4)

NVSHIM_LOAD(signed char, sc)
NVSHIM_LOAD(long, l)
NVSHIM_LOAD(unsigned long, ul)
NVSHIM_LOAD_UP_TO_4(char, char, c)
NVSHIM_LOAD_UP_TO_4(unsigned char, uchar, uc)
NVSHIM_LOAD_UP_TO_4(short, short, s)
NVSHIM_LOAD_UP_TO_4(__nvshim_u16, ushort, us)
NVSHIM_LOAD_UP_TO_4(int, int, i)
NVSHIM_LOAD_UP_TO_4(__nvshim_u32, uint, ui)
NVSHIM_LOAD_UP_TO_4(float, float, f)
NVSHIM_LOAD_UP_TO_2(__nvshim_s64, longlong, ll)
NVSHIM_LOAD_UP_TO_2(__nvshim_u64, ulonglong, ull)
NVSHIM_LOAD_UP_TO_2(double, double, d)
