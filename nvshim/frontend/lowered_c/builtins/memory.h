/* Address spaces and asynchronous copies. */

#define NVSHIM_IN_SPACE(space) __attribute__((address_space(space)))

#define NVSHIM_SPACE(name, Name, ptx_name, space)                                  \
  NVSHIM_BUILTIN __nvshim_u32 __nv_is##Name##_impl(const void *p) {                \
    return __nvvm_isspacep_##ptx_name(p);                                          \
  }                                                                                \
  NVSHIM_BUILTIN __nvshim_size __nv_cvta_generic_to_##name##_impl(const void *p) { \
    return (__nvshim_size)(const NVSHIM_IN_SPACE(space) void *)p;                  \
  }                                                                                \
  NVSHIM_BUILTIN void *__nv_cvta_##name##_to_generic_impl(__nvshim_size address) { \
    return (void *)(NVSHIM_IN_SPACE(space) void *)address;                         \
  }

NVSHIM_SPACE(global, Global, global, 1)
NVSHIM_SPACE(shared, Shared, shared, 3)
NVSHIM_SPACE(constant, Constant, const, 4)
NVSHIM_SPACE(local, Local, local, 5)

NVSHIM_BUILTIN __nvshim_u32 __nvvm_get_smem_pointer(void *p) {
  return __nv_cvta_generic_to_shared_impl(p);
}

NVSHIM_BUILTIN __nvshim_u32 __nv_isGridConstant_impl(const void *p) {
  __nvshim_u32 result;
  __asm__("{ .reg .pred p; isspacep.param p, %1; selp.u32 %0, 1, 0, p; }" : "=r"(result) : "l"(p));
  return result;
}

NVSHIM_BUILTIN __nvshim_size __nv_cvta_generic_to_param_impl(const void *p) {
  __nvshim_size address;
  __asm__("cvta.to.param.u64 %0, %1;" : "=l"(address) : "l"(p));
  return address;
}

NVSHIM_BUILTIN void *__nv_cvta_param_to_generic_impl(__nvshim_size address) {
  void *p;
  __asm__("cvta.param.u64 %0, %1;" : "=l"(p) : "l"(address));
  return p;
}

/* Copies `size` bytes and fills the rest with zeros. */
#define NVSHIM_COPY_ASYNC(bytes)                                                                 \
  NVSHIM_BUILTIN void __nv_memcpy_async_shared_global_##bytes##_impl(void *to, const void *from, \
                                                                     __nvshim_u32 size) {        \
    __nvvm_cp_async_ca_shared_global_##bytes((NVSHIM_IN_SPACE(3) void *)to,                      \
                                             (const NVSHIM_IN_SPACE(1) void *)from, size);       \
  }

#if NVSHIM_SM >= 80
NVSHIM_COPY_ASYNC(4)
NVSHIM_COPY_ASYNC(8)
NVSHIM_COPY_ASYNC(16)
#endif
