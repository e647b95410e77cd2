/* The buffers of a library's units: finds them at a launch, and hands over their contents. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

#define PATIENCE 10 /* seconds */
#define EACH_CALLBACK(name) \
    for (struct callbacks *each = callbacks; each; each = each->next) \
        if (each->name)
#define EACH_BUFFER(context) \
    for (struct buffer *buffer = (context)->buffers; buffer; buffer = (struct buffer *)buffer->shown.next)

/* An entry of a unit's directory on the device. The last is empty. */
struct entry {
    CUdeviceptr label; /* the name and the description, each ending in NUL */
    size_t label_size;
    CUdeviceptr data;
    size_t size;
    uint64_t kind;
};

/* A unit's buffer in a loaded module. Those of an input buffer all lead to the same one. */
struct use {
    CUmodule module;
    struct buffer *buffer; /* NULL if the module has none */
    CUdeviceptr slot;      /* where the code reads the buffer's address */
    struct use *next;
};

struct context {
    CUcontext handle;
    int device;
    CUstream stream;
    struct buffer *buffers;
    struct use *uses;
    struct context *next;
};

static struct unit *units;
static struct callbacks *callbacks;
static struct context *contexts, *current;
static pid_t process; /* a child of fork has nothing to collect */

static void lock(void) { pthread_mutex_lock(__nvshim_events()->lock); }
static void unlock(void) { pthread_mutex_unlock(__nvshim_events()->lock); }

static int copy(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return !size || !(DRIVER(cuMemcpyAsync, to, from, size, current->stream) ||
                      DRIVER(cuStreamSynchronize, current->stream));
}

int nvshim_write(const nvshim_buffer *buffer, size_t offset, const void *data, size_t size)
{
    return current && offset <= buffer->size && size <= buffer->size - offset &&
           copy((CUdeviceptr)buffer->address + offset, (CUdeviceptr)data, size);
}

int nvshim_read(const nvshim_buffer *buffer, size_t offset, void *data, size_t size)
{
    return current && offset <= buffer->size && size <= buffer->size - offset &&
           copy((CUdeviceptr)data, (CUdeviceptr)buffer->address + offset, size);
}

/* The host can still read managed memory after a kernel has faulted, so results go there. */
static int move(struct buffer *buffer, size_t size, int keeps_contents)
{
    CUdeviceptr old = (CUdeviceptr)buffer->shown.address, new;
    int is_managed = 0;
    if (buffer->kind != INPUT)
        DRIVER(cuDeviceGetAttribute, &is_managed, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, current->device);
    if (!size || (is_managed ? DRIVER(cuMemAllocManaged, &new, size, CU_MEM_ATTACH_GLOBAL)
                             : DRIVER(cuMemAlloc, &new, size)))
        return 0;
    if (is_managed) {
        CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, current->device};
        DRIVER(cuMemPrefetchAsync_v2, new, size, device, 0, current->stream);
    }
    DRIVER(cuMemsetD8Async, new, 0, size, current->stream);
    copy(new, old, keeps_contents ? buffer->shown.size : 0);
    for (struct use *use = current->uses; use; use = use->next)
        if (use->buffer == buffer)
            copy(use->slot, (CUdeviceptr)&new, sizeof new);
    if (buffer->is_moved)
        DRIVER(cuMemFree, old);
    buffer->shown.address = (void *)new, buffer->shown.size = size;
    buffer->is_moved = 1 + is_managed;
    return !DRIVER(cuStreamSynchronize, current->stream);
}

int nvshim_resize(nvshim_buffer *buffer, size_t size)
{
    return current && ((struct buffer *)buffer)->kind == INPUT && move((struct buffer *)buffer, size, 0);
}

/* Returns whether there were records. */
static int drain(struct buffer *buffer, int device)
{
    const struct stream *stream = &buffer->stream;
    uint64_t taken = stream->ring[0], count = 0, batch[4096];
    for (; (count + 1) * stream->words <= sizeof batch / sizeof *batch; count++) {
        volatile uint64_t *slot = stream->ring + 1 + (taken + count) % stream->capacity * (1 + stream->words);
        if (__atomic_load_n(slot, __ATOMIC_ACQUIRE) != taken + count + 1)
            break;
        memcpy(batch + count * stream->words, (const void *)(slot + 1), stream->words * sizeof *batch);
    }
    if (!count)
        return 0;
    __atomic_store_n(stream->ring, taken + count, __ATOMIC_RELEASE);
    nvshim_records records = {buffer->shown.name, buffer->shown.description, batch, count, stream->words, device};
    int is_taken = 0;
    EACH_CALLBACK(on_records) is_taken |= each->on_records(&records);
    if (!is_taken && !buffer->path)
        buffer->file = __nvshim_create_file(records.name, buffer->unit->tag, device, &buffer->path);
    if (!is_taken && buffer->file)
        fwrite(batch, stream->words * sizeof *batch, count, buffer->file);
    return 1;
}

static void drain_all(void)
{
    lock();
    for (struct context *context = contexts; context; context = context->next)
        EACH_BUFFER(context) while (buffer->stream.ring && drain(buffer, context->device));
    unlock();
}

static void *keep_draining(void *unused)
{
    for (;; usleep(200))
        drain_all();
    return NULL;
}

int nvshim_wait(void)
{
    int is_idle = current && __nvshim_events()->wait(current->handle, PATIENCE, drain_all);
    drain_all();
    return is_idle;
}

static void open_stream(struct buffer *buffer)
{
    static pthread_t drainer;
    struct stream *stream = &buffer->stream;
    void *ring;
    nvshim_read(&buffer->shown, 0, stream, sizeof *stream);
    size_t size = (1 + stream->capacity * (1 + stream->words)) * sizeof(uint64_t);
    if (DRIVER(cuMemHostAlloc, &ring, size, CU_MEMHOSTALLOC_DEVICEMAP))
        return;
    stream->ring = memset(ring, 0, size);
    nvshim_write(&buffer->shown, 0, stream, sizeof *stream);
    if (!drainer)
        pthread_create(&drainer, NULL, keep_draining, NULL);
}

static struct use *add_use(CUmodule module, struct buffer *buffer)
{
    struct use *use = malloc(sizeof *use);
    *use = (struct use){module, buffer, 0, current->uses};
    return current->uses = use;
}

static void add_buffer(const struct unit *unit, CUmodule module, const struct entry *entry)
{
    char *label = malloc(entry->label_size), symbol[160];
    if (!copy((CUdeviceptr)label, entry->label, entry->label_size))
        return free(label);
    struct buffer *found = NULL;
    EACH_BUFFER(current)
    if (entry->kind == INPUT && buffer->kind == INPUT && !strcmp(buffer->shown.name, label))
        found = buffer;
    if (!found) {
        nvshim_buffer shown = {label, label + strlen(label) + 1, (void *)entry->data, entry->size,
                               .next = (nvshim_buffer *)current->buffers};
        current->buffers = found = malloc(sizeof *found);
        *found = (struct buffer){shown, entry->kind, unit, entry->kind == INPUT ? NULL : module};
    }
    struct use *use = add_use(module, found);
    snprintf(symbol, sizeof symbol, "__nvshim_buffer_%s_%s$slot", unit->tag, label);
    if (module && !DRIVER(cuModuleGetGlobal, &use->slot, NULL, module, symbol)) {
        if (!found->is_moved || entry->size > found->shown.size)
            move(found, entry->size, 1);
        else
            copy(use->slot, (CUdeviceptr)&found->shown.address, sizeof(void *));
    }
    if (module && found->kind == STREAM)
        open_stream(found);
    if (found->shown.name != label)
        free(label);
}

static void add_buffers(const struct unit *unit, CUmodule module, CUdeviceptr directory)
{
    for (struct entry entry; copy((CUdeviceptr)&entry, directory, sizeof entry) && entry.label; directory += sizeof entry)
        add_buffer(unit, module, &entry);
}

/* It is the calling thread's. */
static struct context *context_of(CUcontext handle)
{
    struct context *context = contexts;
    while (context && context->handle != handle)
        context = context->next;
    if (!context) {
        *(context = malloc(sizeof *context)) = (struct context){handle, .next = contexts};
        DRIVER(cuCtxGetDevice, &context->device);
        DRIVER(cuStreamCreate, &context->stream, CU_STREAM_NON_BLOCKING);
        contexts = context;
    }
    return context;
}

static void on_launch(const struct launch *launch)
{
    lock();
    current = context_of(launch->shown.context);
    struct use *seen = current->uses;
    while (seen && seen->module != launch->module)
        seen = seen->next;
    if (launch->module && !seen) {
        add_use(launch->module, NULL);
        for (struct unit *unit = units; unit; unit = unit->next) {
            char symbol[64];
            CUdeviceptr directory;
            snprintf(symbol, sizeof symbol, "__nvshim_results_%s", unit->tag);
            if (!DRIVER(cuModuleGetGlobal, &directory, NULL, launch->module, symbol))
                add_buffers(unit, launch->module, directory);
        }
    }
    EACH_BUFFER(current) buffer->shown.is_launched = !launch->module;
    for (struct use *use = current->uses; use; use = use->next)
        if (use->buffer && use->module == launch->module)
            use->buffer->shown.is_launched = 1;
    nvshim_launch shown = launch->shown;
    shown.buffers = (nvshim_buffer *)current->buffers;
    EACH_CALLBACK(on_launch) each->on_launch(&shown);
    current = NULL;
    unlock();
}

static void on_allocation(const nvshim_allocation *allocation, int is_made)
{
    lock();
    EACH_CALLBACK(on_allocate) if (is_made) each->on_allocate(allocation);
    EACH_CALLBACK(on_release) if (!is_made) each->on_release(allocation);
    unlock();
}

/* Through the kernel, which returns an error where the program would get a signal. */
static int read_after_fault(const struct buffer *buffer, void *data)
{
    ssize_t size = buffer->shown.size;
    int file = buffer->is_moved == 2 ? memfd_create("result", MFD_CLOEXEC) : -1;
    if (file < 0)
        return 0;
    int is_whole = write(file, buffer->shown.address, size) == size && pread(file, data, size, 0) == size;
    close(file);
    return is_whole;
}

static void deliver(struct buffer *buffer, const char *fault)
{
    char *data = malloc(buffer->shown.size + 1), more[160] = "";
    nvshim_result result = {buffer->shown.name, buffer->shown.description, data, buffer->shown.size,
                            current->device, fault};
    int is_taken = 0;
    if (!data || !(nvshim_read(&buffer->shown, 0, data, result.size) || read_after_fault(buffer, data))) {
        WARN("cannot read the results of passes in %s: %s", result.name, fault ? fault : "no memory");
        return free(data);
    }
    int length = fault ? snprintf(more, sizeof more, "\"fault\": \"%.64s\", ", fault) : 0;
    if (buffer->kind == STREAM) {
        unsigned long long dropped = ((struct stream *)data)->dropped;
        if (dropped)
            WARN("the stream %s dropped %llu records", result.name, dropped);
        snprintf(more + length, sizeof more - length, "\"dropped\": %llu, ", dropped);
        is_taken = !buffer->path, result.size = 0;
    } else {
        EACH_CALLBACK(on_result) is_taken |= each->on_result(&result);
    }
    if (!is_taken && !buffer->path)
        buffer->file = __nvshim_create_file(result.name, buffer->unit->tag, result.device, &buffer->path);
    if (!is_taken)
        __nvshim_finish_file(buffer->file, buffer->path, &result, more);
    buffer->file = NULL, buffer->path = NULL;
    free(data);
}

/* Of one module, or of all. */
static void deliver_all(struct context *context, CUmodule module, int is_last)
{
    const char *fault = NULL;
    DRIVER(cuCtxPushCurrent, (current = context)->handle);
    unlock(); /* a kernel may be waiting for its stream to be drained */
    CUresult status = DRIVER(cuCtxSynchronize);
    lock();
    current = context;
    if (status)
        DRIVER(cuGetErrorName, status, &fault);
    drain_all();
    for (struct use **link = &context->uses; is_last && *link;) {
        struct use *use = *link;
        if (module && use->module != module)
            link = &use->next;
        else
            *link = use->next, free(use);
    }
    for (struct buffer **link = &context->buffers; *link;) {
        struct buffer *buffer = *link;
        int is_chosen = !module || buffer->module == module;
        if (is_chosen && buffer->kind != INPUT)
            deliver(buffer, fault);
        if (is_chosen && is_last)
            *link = (struct buffer *)buffer->shown.next, free((void *)buffer->shown.name), free(buffer);
        else
            link = (struct buffer **)&buffer->shown.next;
    }
    DRIVER(cuCtxPopCurrent, &(CUcontext){NULL});
    current = NULL;
}

static void forget(struct context *context)
{
    struct context **link = &contexts;
    while (*link != context)
        link = &(*link)->next;
    *link = context->next;
}

static void on_unload(CUcontext handle, CUmodule module)
{
    lock();
    for (struct context *context = contexts; context; context = context->next) {
        if (context->handle != handle)
            continue;
        deliver_all(context, module, 1);
        if (!module)
            forget(context);
    }
    unlock();
}

static int is_in_use(int device)
{
    unsigned flags;
    int is_active;
    return !DRIVER(cuDevicePrimaryCtxGetState, device, &flags, &is_active) && is_active;
}

/* Those that no launch has shown, as when CUPTI is missing. */
static void find_other_buffers(int device)
{
    for (struct unit *unit = units; unit; unit = unit->next) {
        int is_known = !unit->find;
        for (struct context *context = contexts; context; context = context->next)
            EACH_BUFFER(context) is_known |= context->device == device && buffer->unit == unit;
        CUdeviceptr directory = is_known ? 0 : unit->find(device);
        CUcontext handle;
        if (directory && !DRIVER(cuCtxGetCurrent, &handle)) {
            current = context_of(handle);
            add_buffers(unit, NULL, directory);
        }
    }
    current = NULL;
}

void __nvshim_collect(int only, int is_last)
{
    static int is_explained; /* whether a lack of results at exit needs no warning */
    int count = 0;
    if (process != getpid() || DRIVER(cuDeviceGetCount, &count))
        return;
    __nvshim_events()->own_calls(1);
    lock();
    for (int device = 0; device < count; device++)
        if ((only < 0 || device == only) && is_in_use(device))
            find_other_buffers(device), is_explained = 1;
    for (struct context *context = contexts; context; context = context->next) {
        if (only >= 0 && context->device != only)
            continue;
        deliver_all(context, NULL, is_last);
        if (is_last)
            forget(context);
    }
    if (only < 0 && is_last) {
        if (count && !is_explained++ && units && !contexts)
            WARN("passes have no results: no device was used, or it was reset by code that nvshim did not compile");
        units = NULL;
    }
    unlock();
    __nvshim_events()->own_calls(-1);
}

/* Profilers and sanitizers announce themselves to the driver by such variables. */
static int is_under_a_tool(void)
{
    for (char **each = environ; *each; each++)
        if (memmem(*each, strcspn(*each, "="), "_INJECTION", strlen("_INJECTION")))
            return 1;
    return 0;
}

static void start(int needs_events)
{
    static struct listener listener = {on_allocation, on_launch, on_unload};
    static int is_listening;
    if (!process)
        process = getpid(), __nvshim_watch_exit();
    if (is_listening || (!needs_events && is_under_a_tool()))
        return;
    const char *problem = __nvshim_events()->listen(&listener);
    is_listening = !problem || needs_events;
    if (problem && needs_events)
        WARN("passes will hear of no allocation or launch: %s", problem);
}

void __nvshim_add_unit(struct unit *unit)
{
    lock();
    unit->next = units, units = unit;
    unlock();
    start(unit->needs_events);
}

void __nvshim_add_callbacks(struct callbacks *added)
{
    lock();
    added->next = callbacks, callbacks = added; /* so a pool's file comes before its tool's */
    unlock();
    start(added->on_allocate || added->on_release || added->on_launch);
}

void __nvshim_pool_piece(void *address, size_t size, int is_in_use)
{
    __nvshim_events()->pool_piece(address, size, is_in_use);
}
