/* For allocators: tells tools such as memcheck which pieces of a pool are in use.
   A copy of this file may go into any program. Without nvshim, the calls do nothing. */
#ifndef NVSHIM_POOL_H
#define NVSHIM_POOL_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

__attribute__((weak)) void __nvshim_pool_piece(void *address, size_t size, int is_in_use);

static inline void nvshim_declare(void *address, size_t size)
{
    if (__nvshim_pool_piece)
        __nvshim_pool_piece(address, size, 1);
}

/* Kernels that were launched before this may still use the piece. */
static inline void nvshim_retire(void *address)
{
    if (__nvshim_pool_piece)
        __nvshim_pool_piece(address, 0, 0);
}

#ifdef __cplusplus
}
#endif

#endif
