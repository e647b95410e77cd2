/* The library that the driver loads into a program. At the launches that nvshim asks for, it holds
   the program still and makes whatever calls nvshim sends. All decisions are taken in Python.

   It writes lines of text to the socket in $NVSHIM_REPLAY. A call comes back as `struct request`. */
#include <cupti.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "events.h"

#define EXPORTED __attribute__((visibility("default")))
#define CUPTI(function, ...) ((__typeof__(&function))__nvshim_cupti(#function))(__VA_ARGS__)
#define SCRATCH_BYTES (1ul << 28) /* as in connection.py */

struct request {
    char name[64]; /* empty to go on, and then the first argument is the next launch to stop at */
    uint64_t arguments[12];
};

/* The launches of one kernel with one grid and block. */
struct shape {
    const char *kernel;
    unsigned sizes[6];
    uint64_t launches, next_stop, timed, nanoseconds, in_graphs;
    size_t size;
    unsigned char *first, *varied; /* its arguments, and the bits in which others have differed */
};

static FILE *out;
static int channel;
static pid_t process;
static char *scratch;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, turn = PTHREAD_MUTEX_INITIALIZER;
static void *shapes, *allocations;
static uint32_t own_streams[256], own_stream_count;

static int compare_shapes(const void *left, const void *right)
{
    const struct shape *one = left, *other = right;
    return strcmp(one->kernel, other->kernel) ?: memcmp(one->sizes, other->sizes, sizeof one->sizes);
}

static struct shape *shape_of(struct shape key)
{
    struct shape **node = tfind(&key, &shapes, compare_shapes), *made;
    if (node)
        return *node;
    *(made = malloc(sizeof *made)) = key;
    made->kernel = strdup(key.kernel), made->next_stop = 1;
    tsearch(made, &shapes, compare_shapes);
    return made;
}

static void print_bytes(const void *data, size_t size)
{
    for (size_t at = 0; at < size; at++)
        fprintf(out, "%02x", ((const unsigned char *)data)[at]);
}

/* While one thread replays, the others stop at their next call of the driver. */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int calls, is_held;

static void on_call(int is_entering)
{
    pthread_mutex_lock(&lock);
    while (is_entering && is_held)
        pthread_cond_wait(&changed, &lock);
    calls += is_entering ? 1 : -1;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

EXPORTED int nvshim_wait_for_device(CUcontext context, int seconds)
{
    return !__nvshim_events()->wait(context, seconds, NULL);
}

EXPORTED int nvshim_hold(CUcontext context, int seconds)
{
    struct timespec end = {time(NULL) + seconds};
    pthread_mutex_lock(&lock);
    is_held = 1;
    while (calls && !pthread_cond_timedwait(&changed, &lock, &end)) {}
    int is_busy = calls;
    pthread_mutex_unlock(&lock);
    return is_busy || nvshim_wait_for_device(context, seconds);
}

EXPORTED int nvshim_ignore_stream(CUcontext context, CUstream stream)
{
    return own_stream_count == 256 || CUPTI(cuptiGetStreamIdEx, context, stream, 0, &own_streams[own_stream_count++]);
}

static int compare_allocations(const void *left, const void *right)
{
    const nvshim_allocation *one = left, *other = right;
    return one->address < other->address ? -1 : one->address > other->address;
}

static void on_allocation(const nvshim_allocation *allocation, int is_made)
{
    if (allocation->kind == NVSHIM_POOLED)
        return;
    nvshim_allocation **node = tfind(allocation, &allocations, compare_allocations), *old = node ? *node : NULL;
    tdelete(allocation, &allocations, compare_allocations), free(old);
    if (is_made)
        tsearch(memcpy(malloc(sizeof *old), allocation, sizeof *old), &allocations, compare_allocations);
}

static void list_allocation(const void *node, VISIT visit, int depth)
{
    const nvshim_allocation *each = *(nvshim_allocation *const *)node;
    uint64_t *count = (uint64_t *)scratch, row[] = {(uint64_t)each->address, each->size, each->kind, (uint64_t)each->context};
    if ((visit == postorder || visit == leaf) && (*count + 2) * sizeof row < SCRATCH_BYTES)
        memcpy(count + 1 + 4 * (*count)++, row, sizeof row);
}

/* Into the scratch memory: their number, then four words for each. */
EXPORTED int nvshim_list_allocations(void)
{
    *(uint64_t *)scratch = 0;
    pthread_mutex_lock(__nvshim_events()->lock);
    twalk(allocations, list_allocation);
    pthread_mutex_unlock(__nvshim_events()->lock);
    return 0;
}

static uint64_t serve(void)
{
    struct request request;
    while (recv(channel, &request, sizeof request, MSG_WAITALL) == sizeof request) {
        const uint64_t *a = request.arguments;
        if (!*request.name)
            return a[0];
        Dl_info self;
        dladdr(serve, &self);
        int (*function)() = *request.name == 'c' ? __nvshim_driver(request.name)
                                                 : dlsym(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD), request.name);
        fprintf(out, "%d\n", function ? function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11])
                                      : CUDA_ERROR_NOT_FOUND);
        fflush(out);
    }
    if (is_held) {
        WARN("the replay was cut off, so this program's memory is no longer its own");
        _exit(1);
    }
    return 0;
}

static void stop_at(const struct launch *launch, struct shape *shape, uint64_t number)
{
    const nvshim_launch *shown = &launch->shown;
    pthread_mutex_lock(&lock);
    calls--; /* this one */
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    pthread_mutex_lock(&turn);
    fprintf(out, "launch %s %lu %lu %lu %lu %zu %d", shown->kernel, number, (uint64_t)shown->context,
            (uint64_t)launch->module, (uint64_t)launch->function, shown->shared, launch->is_cooperative);
    for (int at = 0; at < 6; at++)
        fprintf(out, " %u", shape->sizes[at]);
    fputs(" x", out), print_bytes(launch->attributes, launch->attribute_count * sizeof *launch->attributes);
    for (size_t at = 0; at < shown->argument_count; at++)
        fputs(" x", out), print_bytes(shown->arguments[at].value, shown->arguments[at].size);
    fputc('\n', out), fflush(out);
    uint64_t next = serve();
    pthread_mutex_lock(&lock);
    shape->next_stop = next, is_held = 0, calls++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&turn);
}

static void on_launch(const struct launch *launch)
{
    const nvshim_launch *shown = &launch->shown;
    if (!shown->kernel || shown->is_captured || process != getpid())
        return;
    struct shape key = {shown->kernel};
    memcpy(key.sizes, shown->grid, sizeof shown->grid), memcpy(key.sizes + 3, shown->block, sizeof shown->block);
    for (size_t at = 0; at < shown->argument_count; at++)
        key.size += shown->arguments[at].size;
    pthread_mutex_lock(&lock);
    struct shape *shape = shape_of(key);
    uint64_t number = ++shape->launches;
    if (number == 1)
        shape->size = key.size, shape->first = malloc(key.size), shape->varied = calloc(key.size, 1);
    for (size_t index = 0, at = 0; index < shown->argument_count && key.size == shape->size; index++)
        for (size_t byte = 0; byte < shown->arguments[index].size; byte++, at++) {
            unsigned char now = ((const unsigned char *)shown->arguments[index].value)[byte];
            shape->first[at] = number == 1 ? now : shape->first[at];
            shape->varied[at] |= shape->first[at] ^ now;
        }
    int stops = number == shape->next_stop;
    pthread_mutex_unlock(&lock);
    if (stops)
        stop_at(launch, shape, number);
}

static void on_unload(CUcontext context, CUmodule module)
{
    if (!module)
        CUPTI(cuptiActivityFlushAll, 0);
    fprintf(out, "unload %lu %lu\n", (uint64_t)context, (uint64_t)module), fflush(out);
}

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = aligned_alloc(8, *size = 4 << 20), *most_records = 0;
}

static void CUPTIAPI read_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t filled)
{
    __typeof__(&cuptiActivityGetNextRecord) next = __nvshim_cupti("cuptiActivityGetNextRecord");
    pthread_mutex_lock(&lock);
    for (CUpti_Activity *record = NULL; !next(buffer, filled, &record);) {
        const CUpti_ActivityKernel9 *run = (const void *)record;
        int is_ours = record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || !run->name || run->end < run->start;
        for (uint32_t at = 0; !is_ours && at < own_stream_count; at++)
            is_ours = run->streamId == own_streams[at];
        if (is_ours)
            continue;
        struct shape *shape = shape_of((struct shape){
            run->name, {run->gridX, run->gridY, run->gridZ, run->blockX, run->blockY, run->blockZ}});
        shape->timed++, shape->nanoseconds += run->end - run->start, shape->in_graphs += run->graphId != 0;
    }
    pthread_mutex_unlock(&lock);
    free(buffer);
}

static void print_shape(const void *node, VISIT visit, int depth)
{
    const struct shape *each = *(struct shape *const *)node;
    if (visit != postorder && visit != leaf)
        return;
    fprintf(out, "shape %s %lu %lu %lu", each->kernel, each->timed > each->launches ? each->timed : each->launches,
            each->nanoseconds, each->in_graphs);
    for (int at = 0; at < 6; at++)
        fprintf(out, " %u", each->sizes[at]);
    fputs(" x", out), print_bytes(each->first, each->first ? each->size : 0);
    fputs(" x", out), print_bytes(each->varied, each->varied ? each->size : 0);
    fputc('\n', out);
}

static void finish(void)
{
    if (process != getpid())
        return;
    CUPTI(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    pthread_mutex_lock(&turn), pthread_mutex_lock(&lock);
    twalk(shapes, print_shape);
    fflush(out);
    pthread_mutex_unlock(&lock), pthread_mutex_unlock(&turn);
}

/* A program must not die of SIGPIPE because nvshim has gone. */
static ssize_t send_all(void *unused, const char *data, size_t size)
{
    for (ssize_t done = 0, sent; (size_t)done < size; done += sent)
        if ((sent = send(channel, data + done, size - done, MSG_NOSIGNAL)) < 0)
            return 0;
    return size;
}

EXPORTED int InitializeInjection(void)
{
    static struct listener listener = {on_allocation, on_launch, on_unload, on_call};
    const char *name = getenv("NVSHIM_REPLAY");
    struct sockaddr_un address = {AF_UNIX};
    strncpy(address.sun_path, name ?: "", sizeof address.sun_path - 1);
    channel = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int memory = memfd_create("nvshim", MFD_CLOEXEC);
    if (connect(channel, (struct sockaddr *)&address, sizeof address) || ftruncate(memory, SCRATCH_BYTES))
        return WARN("cannot reach nvshim, so this process is not watched"), 1;
    scratch = mmap(NULL, SCRATCH_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    out = fopencookie(NULL, "w", (cookie_io_functions_t){.write = send_all});
    process = getpid();
    const char *problem = __nvshim_events()->listen(&listener);
    fprintf(out, "hello %ld %d %lu %s\n", (long)process, memory, (uint64_t)scratch, problem ?: "");
    fflush(out);
    if (!problem) {
        CUPTI(cuptiActivityRegisterCallbacks, give_buffer, read_buffer);
        CUPTI(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
        atexit(finish);
    }
    return 1;
}
