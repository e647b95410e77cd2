/* Turns CUPTI's callbacks into the events of events.h. CUPTI_FOLDER is where the toolkit has it. */
#include "events.h"

#include <dlfcn.h>
#include <link.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MOST_ARGUMENTS 8192 /* of four bytes each, they would fill the 32 KB that a kernel takes */

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; /* of all but the waits */
static struct listener *listeners;
static void *allocations; /* a tree of tsearch */
static int captures;
static __thread int own_depth;

void *__nvshim_driver(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return driver ? dlsym(driver, name) : NULL;
}

void *__nvshim_cupti(const char *name)
{
    void *cupti = dlopen(CUPTI_NAME, RTLD_LAZY);
    cupti = cupti ? cupti : dlopen(CUPTI_FOLDER "/" CUPTI_NAME, RTLD_LAZY);
    return cupti ? dlsym(cupti, name) : NULL;
}

void __nvshim_pin(const void *address)
{
    Dl_info found;
    if (dladdr(address, &found))
        dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static void own_calls(int step)
{
    /* In the usual mode, an allocation would spoil another thread's capture of a graph. */
    static __thread CUstreamCaptureMode mode;
    if (step > 0 && !own_depth++) {
        mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
    } else if (step < 0) {
        if (own_depth == 1)
            DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
        own_depth--;
    }
}

#define TELL(event, ...)                                                  \
    for (struct listener *each = listeners; each; each = each->next) \
        if (each->event)                                                  \
    each->event(__VA_ARGS__)

/* A pool's first piece has the address of the pool. */
static int compare(const void *left, const void *right)
{
    const nvshim_allocation *one = left, *other = right;
    if (one->address != other->address)
        return one->address < other->address ? -1 : 1;
    return (one->kind == NVSHIM_POOLED) - (other->kind == NVSHIM_POOLED);
}

/* Returns its size, or 0 if it is unknown. */
static size_t release(void *address, nvshim_memory kind)
{
    nvshim_allocation key = {address, 0, kind, NULL}, *found = NULL;
    size_t size = 0;
    pthread_mutex_lock(&lock);
    nvshim_allocation **node = tfind(&key, &allocations, compare);
    if (node) {
        size = (found = *node)->size;
        tdelete(&key, &allocations, compare);
        TELL(allocation, found, 0);
    }
    pthread_mutex_unlock(&lock);
    free(found);
    return size;
}

static void allocate(void *address, size_t size, nvshim_memory kind, CUcontext context)
{
    nvshim_allocation *made = address && size ? malloc(sizeof *made) : NULL;
    if (!made)
        return;
    *made = (nvshim_allocation){address, size, kind, context};
    pthread_mutex_lock(&lock);
    release(address, kind);
    tsearch(made, &allocations, compare);
    TELL(allocation, made, 1);
    pthread_mutex_unlock(&lock);
}

static void pool_piece(void *address, size_t size, int is_in_use)
{
    if (is_in_use)
        allocate(address, size, NVSHIM_POOLED, NULL);
    else
        release(address, NVSHIM_POOLED);
}

static nvshim_allocation *listed;
static size_t listed_count;

static void list_one(const void *node, VISIT visit, int depth)
{
    if (visit != postorder && visit != leaf)
        return;
    if (!(listed_count & (listed_count - 1)))
        listed = realloc(listed, (2 * listed_count + 1) * sizeof *listed);
    listed[listed_count++] = **(nvshim_allocation *const *)node;
}

static void list_allocations(void)
{
    listed_count = 0;
    twalk(allocations, list_one);
}

struct waiting {
    CUcontext context;
    int is_over, is_abandoned;
    CUresult result;
};

static pthread_mutex_t wait_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wait_ended = PTHREAD_COND_INITIALIZER;
static int stuck_waits;

static void *synchronise(void *argument)
{
    struct waiting *waiting = argument;
    own_depth = 1;
    DRIVER(cuCtxSetCurrent, waiting->context);
    CUresult result = DRIVER(cuCtxSynchronize);
    pthread_mutex_lock(&wait_lock);
    waiting->is_over = 1, waiting->result = result;
    if (waiting->is_abandoned)
        stuck_waits--, free(waiting);
    pthread_cond_broadcast(&wait_ended);
    pthread_mutex_unlock(&wait_lock);
    return NULL;
}

/* The driver has no wait with a limit, so another thread does the waiting. */
static int wait_for(CUcontext context, double seconds, void (*meanwhile)(void))
{
    pthread_t thread;
    struct waiting *waiting = captures || stuck_waits ? NULL : calloc(1, sizeof *waiting);
    if (!waiting)
        return 0;
    waiting->context = context;
    if (pthread_create(&thread, NULL, synchronise, waiting))
        return free(waiting), 0;
    pthread_detach(thread);
    pthread_mutex_lock(&wait_lock);
    for (long milliseconds = 0; !waiting->is_over && milliseconds < seconds * 1000; milliseconds++) {
        struct timespec next;
        clock_gettime(CLOCK_REALTIME, &next);
        next.tv_sec += (next.tv_nsec += 1000000) / 1000000000, next.tv_nsec %= 1000000000;
        pthread_cond_timedwait(&wait_ended, &wait_lock, &next);
        pthread_mutex_unlock(&wait_lock);
        if (meanwhile)
            meanwhile();
        pthread_mutex_lock(&wait_lock);
    }
    int succeeded = waiting->is_over && waiting->result == CUDA_SUCCESS;
    if (waiting->is_over)
        free(waiting);
    else
        waiting->is_abandoned = 1, stuck_waits++;
    pthread_mutex_unlock(&wait_lock);
    return succeeded;
}

#if __has_include(<cupti.h>)
#include <cupti.h>

#define ON(name) case CUPTI_DRIVER_TRACE_CBID_##name
#define ON_EITHER_STREAM(name) ON(name) : ON(name##_ptsz)
#define GIVEN(name) ((const name##_params *)call->functionParams)

static int is_captured(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (captures && stream && stream != CU_STREAM_LEGACY)
        DRIVER(cuStreamIsCapturing, stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static CUstream stream_of(const CUpti_CallbackData *call, CUstream given)
{
    return !given && strstr(call->functionName, "_ptsz") ? CU_STREAM_PER_THREAD : given;
}

static void tell_launch(struct launch *launch, void **values, void **extra)
{
    /* The runtime gives a CUkernel, which stands for a function in every context. */
    CUfunction given = launch->function;
    if (DRIVER(cuFuncGetModule, &launch->module, given) &&
        (DRIVER(cuKernelGetFunction, &launch->function, (CUkernel)given) ||
         DRIVER(cuFuncGetModule, &launch->module, launch->function)))
        return;
    if (!launch->shown.kernel && DRIVER(cuFuncGetName, &launch->shown.kernel, launch->function))
        return;
    const char *packed = NULL;
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
        packed = *extra == CU_LAUNCH_PARAM_BUFFER_POINTER ? extra[1] : packed;
    size_t count = 0, offset, size;
    nvshim_argument *arguments = malloc(MOST_ARGUMENTS * sizeof *arguments);
    while (arguments && (values || packed) && count < MOST_ARGUMENTS &&
           !DRIVER(cuFuncGetParamInfo, launch->function, count, &offset, &size)) {
        arguments[count] = (nvshim_argument){values ? values[count] : packed + offset, size};
        count++;
    }
    launch->shown.arguments = arguments, launch->shown.argument_count = count;
    launch->shown.is_captured |= is_captured(launch->shown.stream);
    TELL(launch, launch);
    free(arguments);
}

#define SHAPED(shape, stream)                                                          \
    {call->symbolName, {shape->gridDimX, shape->gridDimY, shape->gridDimZ},            \
     {shape->blockDimX, shape->blockDimY, shape->blockDimZ}, shape->sharedMemBytes,    \
     NULL, 0, call->context, stream_of(call, stream)}

static void end_context(CUcontext context)
{
    TELL(unload, context, NULL);
    pthread_mutex_lock(&lock);
    list_allocations();
    for (size_t at = 0; at < listed_count; at++)
        if (listed[at].context == context)
            release(listed[at].address, listed[at].kind);
    pthread_mutex_unlock(&lock);
}

static void end_primary_context(CUdevice device)
{
    CUcontext context;
    unsigned flags;
    int is_active;
    if (!DRIVER(cuDevicePrimaryCtxGetState, device, &flags, &is_active) && is_active &&
        !DRIVER(cuDevicePrimaryCtxRetain, &context, device)) {
        end_context(context);
        DRIVER(cuDevicePrimaryCtxRelease, device);
    }
}

/* cudaDeviceReset may end the context by releasing it, before any reset reaches the driver. */
static void before_runtimes_reset(const CUpti_CallbackData *call)
{
    if (call->callbackSite != CUPTI_API_ENTER || !call->context)
        return;
    TELL(call, 1);
    own_calls(1);
    end_context(call->context);
    own_calls(-1);
    TELL(call, 0);
}

static void before(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    switch (id) {
    ON_EITHER_STREAM(cuLaunchKernel): {
        const cuLaunchKernel_params *given = GIVEN(cuLaunchKernel);
        struct launch launch = {SHAPED(given, given->hStream), given->f};
        return tell_launch(&launch, given->kernelParams, given->extra);
    }
    ON_EITHER_STREAM(cuLaunchCooperativeKernel): {
        const cuLaunchCooperativeKernel_params *given = GIVEN(cuLaunchCooperativeKernel);
        struct launch launch = {SHAPED(given, given->hStream), given->f, .is_cooperative = 1};
        return tell_launch(&launch, given->kernelParams, NULL);
    }
    ON_EITHER_STREAM(cuLaunchKernelEx): {
        const cuLaunchKernelEx_params *given = GIVEN(cuLaunchKernelEx);
        const CUlaunchConfig *shape = given->config;
        if (!shape)
            return;
        struct launch launch = {SHAPED(shape, shape->hStream), given->f, NULL, shape->attrs,
                                shape->numAttrs};
        return tell_launch(&launch, given->kernelParams, given->extra);
    }
    ON(cuGraphAddKernelNode_v2): {
        const CUDA_KERNEL_NODE_PARAMS *node = GIVEN(cuGraphAddKernelNode_v2)->nodeParams;
        if (!node)
            return;
        struct launch launch = {SHAPED(node, NULL), node->func ? node->func : (CUfunction)node->kern};
        launch.shown.kernel = NULL, launch.shown.is_captured = 1;
        return tell_launch(&launch, node->kernelParams, node->extra);
    }
    ON_EITHER_STREAM(cuGraphLaunch): {
        CUstream stream = stream_of(call, GIVEN(cuGraphLaunch)->hStream);
        struct launch launch = {{.context = call->context, .stream = stream}};
        TELL(launch, &launch);
        return;
    }
    ON(cuModuleUnload):
        if (GIVEN(cuModuleUnload)->hmod)
            TELL(unload, call->context, GIVEN(cuModuleUnload)->hmod);
        return;
    ON(cuCtxDestroy_v2):
        return end_context(GIVEN(cuCtxDestroy_v2)->ctx);
    ON(cuDevicePrimaryCtxReset):
    ON(cuDevicePrimaryCtxReset_v2):
        return end_primary_context(GIVEN(cuDevicePrimaryCtxReset_v2)->dev);
    /* Once they return, another thread may be given the same address. */
    ON_EITHER_STREAM(cuMemFreeAsync):
        if (!is_captured(stream_of(call, GIVEN(cuMemFreeAsync)->hStream)))
            release((void *)GIVEN(cuMemFreeAsync)->dptr, NVSHIM_DEVICE);
        return;
    ON(cuMemFree_v2):
        return (void)release((void *)GIVEN(cuMemFree_v2)->dptr, NVSHIM_DEVICE);
    ON(cuMemFreeHost):
        return (void)release(GIVEN(cuMemFreeHost)->p, NVSHIM_PINNED);
    ON(cuMemHostUnregister):
        return (void)release(GIVEN(cuMemHostUnregister)->p, NVSHIM_PINNED);
    ON(cuMemUnmap): {
        char *next = (char *)GIVEN(cuMemUnmap)->ptr, *end = next + GIVEN(cuMemUnmap)->size;
        for (size_t size = 1; size && next < end; next += size)
            size = release(next, NVSHIM_MAPPED);
    }
    }
}

static void after_success(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
#define MADE(name, address, size, kind) \
    return allocate((void *)(GIVEN(name)->address), GIVEN(name)->size, kind, call->context)
    switch (id) {
    ON(cuMemAlloc_v2):
        MADE(cuMemAlloc_v2, dptr[0], bytesize, NVSHIM_DEVICE);
    ON(cuMemAllocPitch_v2):
        MADE(cuMemAllocPitch_v2, dptr[0], Height * *GIVEN(cuMemAllocPitch_v2)->pPitch, NVSHIM_DEVICE);
    ON(cuMemAllocManaged):
        MADE(cuMemAllocManaged, dptr[0], bytesize, NVSHIM_MANAGED);
    ON(cuMemAllocHost_v2):
        MADE(cuMemAllocHost_v2, pp[0], bytesize, NVSHIM_PINNED);
    ON(cuMemHostAlloc):
        MADE(cuMemHostAlloc, pp[0], bytesize, NVSHIM_PINNED);
    ON(cuMemHostRegister_v2):
        MADE(cuMemHostRegister_v2, p, bytesize, NVSHIM_PINNED);
    ON(cuMemMap):
        MADE(cuMemMap, ptr, size, NVSHIM_MAPPED);
    ON_EITHER_STREAM(cuMemAllocAsync):
        if (!is_captured(stream_of(call, GIVEN(cuMemAllocAsync)->hStream)))
            MADE(cuMemAllocAsync, dptr[0], bytesize, NVSHIM_STREAM_ORDERED);
        return;
    ON_EITHER_STREAM(cuMemAllocFromPoolAsync):
        if (!is_captured(stream_of(call, GIVEN(cuMemAllocFromPoolAsync)->hStream)))
            MADE(cuMemAllocFromPoolAsync, dptr[0], bytesize, NVSHIM_STREAM_ORDERED);
        return;
    ON_EITHER_STREAM(cuStreamBeginCapture_v2):
    ON_EITHER_STREAM(cuStreamBeginCaptureToGraph):
        __sync_add_and_fetch(&captures, 1);
    }
}

static void CUPTIAPI on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *data)
{
    static __thread int depth; /* the driver may call its own functions */
    const CUpti_CallbackData *call = data;
    if (own_depth)
        return;
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API)
        return before_runtimes_reset(call);
    int is_entering = call->callbackSite == CUPTI_API_ENTER;
    if (is_entering ? depth++ : !depth || --depth)
        return;
    const char *name = call->functionName;
    int is_watched = strstr(name, "Launch") || strstr(name, "KernelNode") || strstr(name, "Unload") ||
                     strstr(name, "Reset") || strstr(name, "CtxDestroy");
    if (is_entering)
        TELL(call, 1);
    is_watched ? own_calls(1) : (void)own_depth++;
    if (is_entering)
        before(id, call);
    else if (strstr(name, "EndCapture") && captures)
        __sync_sub_and_fetch(&captures, 1);
    else if (*(CUresult *)call->functionReturnValue == CUDA_SUCCESS)
        after_success(id, call);
    is_watched ? own_calls(-1) : (void)own_depth--;
    if (!is_entering)
        TELL(call, 0);
}

static const char *subscribe(void)
{
    __typeof__(&cuptiSubscribe) start = __nvshim_cupti("cuptiSubscribe");
    __typeof__(&cuptiEnableDomain) enable = __nvshim_cupti("cuptiEnableDomain");
    __typeof__(&cuptiEnableCallback) enable_one = __nvshim_cupti("cuptiEnableCallback");
    CUpti_SubscriberHandle handle;
    if (!start || !enable || !enable_one)
        return CUPTI_NAME " was not found; add its folder to LD_LIBRARY_PATH";
    if (start(&handle, on_call, NULL) || enable(1, handle, CUPTI_CB_DOMAIN_DRIVER_API))
        return "CUPTI refused, as it does when a profiler or a sanitizer is using it";
    enable_one(1, handle, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020);
    return NULL;
}
#else
static const char *subscribe(void)
{
    return "the toolkit had no CUPTI at the build; install nvidia-cuda-cupti and build again";
}
#endif

static const char *listen_to(struct listener *listener)
{
    static int has_tried;
    static const char *problem;
    pthread_mutex_lock(&lock);
    if (!has_tried++ && !(problem = subscribe()))
        __nvshim_pin(&lock);
    if (!problem) {
        __nvshim_pin(listener);
        listener->next = listeners, listeners = listener;
        list_allocations();
        for (size_t at = 0; listener->allocation && at < listed_count; at++)
            listener->allocation(&listed[at], 1);
    }
    pthread_mutex_unlock(&lock);
    return problem;
}

HIDDEN const struct events __nvshim_own_events = {listen_to, pool_piece, wait_for, own_calls, &lock};

/* A program exports no symbols to the libraries that it opens, but all can read its notes.
   The note's type is the version of `struct events`. */
__asm__(".pushsection .note.nvshim, \"a\", %note\n.balign 4\n.long 7, 4, 1\n.asciz \"nvshim\"\n"
        ".balign 4\n.long __nvshim_own_events - .\n.popsection");

static int find_note(struct dl_phdr_info *library, size_t unused, void *found)
{
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++) {
        const char *next = (const char *)library->dlpi_addr + part->p_vaddr, *end = next + part->p_memsz;
        while (part->p_type == PT_NOTE && part->p_align <= 4 && next < end) {
            const ElfW(Nhdr) *note = (const void *)next;
            const char *contents = (const char *)(note + 1) + (note->n_namesz + 3 & ~3);
            if (note->n_type == 1 && note->n_namesz == 7 && !strcmp((const char *)(note + 1), "nvshim"))
                return *(const void **)found = contents + *(const int32_t *)contents, 1;
            next = contents + (note->n_descsz + 3 & ~3);
        }
    }
    return 0;
}

const struct events *__nvshim_events(void)
{
    static const struct events *first;
    if (!first && !dl_iterate_phdr(find_note, &first))
        first = &__nvshim_own_events;
    return first;
}
