/* Tells the runtime of one unit. Compiled for each with UNIT, HOOK, HAS_BUFFERS, NEEDS_EVENTS. */
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime.h"

/* Takes the place of cudaDeviceReset, which destroys the buffers, in the unit's host code. */
__attribute__((weak)) HIDDEN cudaError_t __nvshim_reset_device(void)
{
    int device;
    if (cudaGetDevice(&device) == cudaSuccess)
        __nvshim_collect(device, 1);
    return cudaDeviceReset();
}

#if HAS_BUFFERS

extern void *__dso_handle HIDDEN;
extern int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);
extern void __cudaRegisterVar(void **, char *, char *, const char *, int, size_t, int, int);

static char directory; /* stands for the device's variable, as cudafe++'s shadows do */

static CUdeviceptr find(int device)
{
    void *address = NULL;
    cudaError_t error = cudaSetDevice(device);
    error = error ? error : cudaGetSymbolAddress(&address, &directory);
    if (error == cudaErrorSymbolNotFound || error == cudaErrorInvalidSymbol)
        WARN("passes have no results: they did not run on the code for this device's architecture");
    else if (error && error != cudaErrorNoKernelImageForDevice && !NEEDS_EVENTS)
        WARN("cannot read the results of passes: %s", cudaGetErrorString(error));
    cudaGetLastError();
    return error ? 0 : (CUdeviceptr)address;
}

static void collect_at_exit(void) { __nvshim_collect(-1, 1); }

/* The CUDA runtime shuts down in an atexit handler that is newer than any a constructor can
   register. glibc's exit runs the calling thread's destructors before all such handlers. */
static void end_of_thread(void *unused)
{
    if (syscall(SYS_gettid) == getpid())
        collect_at_exit();
    else
        atexit(collect_at_exit); /* the thread that loaded this library has ended */
}

HIDDEN void HOOK(void **fatbin)
{
    static char name[] = "__nvshim_results_" TEXT(UNIT);
    static struct unit self = {TEXT(UNIT), NEEDS_EVENTS, find};
    __cudaRegisterVar(fatbin, &directory, name, name, 0, 5 * sizeof(void *), 0, 0);
    __nvshim_add_unit(&self);
    __cxa_thread_atexit_impl(end_of_thread, NULL, &__dso_handle);
    atexit(collect_at_exit);
}

#endif
