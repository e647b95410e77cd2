/* C++'s run-time support, under the names of the Itanium ABI.
 *
 * A unit that replaces an operator is compiled with NVSHIM_REPLACES_ and its name. As under
 * nvcc, the other operators still go straight to malloc and free.
 */

#define NVSHIM_NEW(name) \
  NVSHIM_BUILTIN void *name(__nvshim_size size) { return malloc(size); }
#define NVSHIM_ALIGNED_NEW(name)                                           \
  NVSHIM_BUILTIN void *name(__nvshim_size size, __nvshim_size alignment) { \
    return __cuda_syscall_aligned_malloc(size, alignment);                 \
  }
#define NVSHIM_DELETE(name, ...) \
  NVSHIM_BUILTIN void name(void *p __VA_OPT__(,) __VA_ARGS__) { free(p); }

#ifndef NVSHIM_REPLACES__Znwm
NVSHIM_NEW(_Znwm)
#endif
#ifndef NVSHIM_REPLACES__ZnwmSt11align_val_t
NVSHIM_ALIGNED_NEW(_ZnwmSt11align_val_t)
#endif
#ifndef NVSHIM_REPLACES__Znam
NVSHIM_NEW(_Znam)
#endif
#ifndef NVSHIM_REPLACES__ZnamSt11align_val_t
NVSHIM_ALIGNED_NEW(_ZnamSt11align_val_t)
#endif
#ifndef NVSHIM_REPLACES__ZdlPv
NVSHIM_DELETE(_ZdlPv)
#endif
#ifndef NVSHIM_REPLACES__ZdlPvm
NVSHIM_DELETE(_ZdlPvm, __nvshim_size size)
#endif
#ifndef NVSHIM_REPLACES__ZdlPvSt11align_val_t
NVSHIM_DELETE(_ZdlPvSt11align_val_t, __nvshim_size alignment)
#endif
#ifndef NVSHIM_REPLACES__ZdlPvmSt11align_val_t
NVSHIM_DELETE(_ZdlPvmSt11align_val_t, __nvshim_size size, __nvshim_size alignment)
#endif
#ifndef NVSHIM_REPLACES__ZdaPv
NVSHIM_DELETE(_ZdaPv)
#endif
#ifndef NVSHIM_REPLACES__ZdaPvm
NVSHIM_DELETE(_ZdaPvm, __nvshim_size size)
#endif
#ifndef NVSHIM_REPLACES__ZdaPvSt11align_val_t
NVSHIM_DELETE(_ZdaPvSt11align_val_t, __nvshim_size alignment)
#endif
#ifndef NVSHIM_REPLACES__ZdaPvmSt11align_val_t
NVSHIM_DELETE(_ZdaPvmSt11align_val_t, __nvshim_size size, __nvshim_size alignment)
#endif

/* In virtual tables, so these need an address. */
static __attribute__((nodebug, unused)) void __cxa_pure_virtual(void) { __builtin_trap(); }
static __attribute__((nodebug, unused)) void __cxa_deleted_virtual(void) { __builtin_trap(); }

/* Arrays of objects. Device code has no exceptions, so a failed constructor needs no clean-up. */
typedef void (*__nvshim_method)(void *);

NVSHIM_BUILTIN void __cxa_vec_ctor(void *array, __nvshim_size count, __nvshim_size size,
                                   __nvshim_method construct, __nvshim_method destroy) {
  if (construct)
    for (__nvshim_size i = 0; i < count; i++) construct((char *)array + i * size);
}

NVSHIM_BUILTIN void __cxa_vec_cctor(void *array, void *source, __nvshim_size count,
                                    __nvshim_size size, void (*copy)(void *, void *),
                                    __nvshim_method destroy) {
  if (copy)
    for (__nvshim_size i = 0; i < count; i++)
      copy((char *)array + i * size, (char *)source + i * size);
}

NVSHIM_BUILTIN void __cxa_vec_dtor(void *array, __nvshim_size count, __nvshim_size size,
                                   __nvshim_method destroy) {
  if (destroy)
    while (count--) destroy((char *)array + count * size);
}

/* With padding, the count is kept in the word before the first element. */
NVSHIM_BUILTIN void *__cxa_vec_new2(__nvshim_size count, __nvshim_size size, __nvshim_size padding,
                                    __nvshim_method construct, __nvshim_method destroy,
                                    void *(*allocate)(__nvshim_size), void *release) {
  char *array = allocate(count * size + padding);
  if (!array) return 0;
  array += padding;
  if (padding) ((__nvshim_size *)array)[-1] = count;
  __cxa_vec_ctor(array, count, size, construct, destroy);
  return array;
}

#define __cxa_vec_new3 __cxa_vec_new2
#define __cxa_vec_new(...) __cxa_vec_new2(__VA_ARGS__, _Znam, 0)

/* Returns the number of elements, or 0 where it is not kept. */
NVSHIM_BUILTIN __nvshim_size __nvshim_destroy_array(void *array, __nvshim_size size,
                                                    __nvshim_size padding,
                                                    __nvshim_method destroy) {
  __nvshim_size count = padding ? ((__nvshim_size *)array)[-1] : 0;
  __cxa_vec_dtor(array, count, size, destroy);
  return count;
}

NVSHIM_BUILTIN void __cxa_vec_delete2(void *array, __nvshim_size size, __nvshim_size padding,
                                      __nvshim_method destroy, void (*release)(void *)) {
  if (!array) return;
  __nvshim_destroy_array(array, size, padding, destroy);
  release((char *)array - padding);
}

NVSHIM_BUILTIN void __cxa_vec_delete3(void *array, __nvshim_size size, __nvshim_size padding,
                                      __nvshim_method destroy,
                                      void (*release)(void *, __nvshim_size)) {
  if (!array) return;
  __nvshim_size count = __nvshim_destroy_array(array, size, padding, destroy);
  release((char *)array - padding, count * size + padding);
}

#define __cxa_vec_delete(...) __cxa_vec_delete2(__VA_ARGS__, _ZdaPv)
