/* Collects one unit's result buffers. Compiled for each unit with UNIT, HOOK and HAS_BUFFERS. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "nvshim_results.h"

#define TEXT_(word) #word
#define TEXT(word) TEXT_(word)
#define ONE_PER_LIBRARY __attribute__((weak, visibility("hidden")))
#define ONE_PER_PROGRAM __attribute__((weak, visibility("default")))

struct unit {
    void (*collect)(int device);
    struct unit *next;
};

ONE_PER_PROGRAM struct unit *__nvshim_units;
ONE_PER_PROGRAM int __nvshim_explained; /* whether a lack of results at exit needs no warning */
ONE_PER_LIBRARY int __nvshim_constructed;
extern ONE_PER_LIBRARY void (*const __nvshim_constructors[])(void);

__attribute__((constructor)) static void construct_link_host_code(void)
{
    if (!__nvshim_constructors || __nvshim_constructed++)
        return;
    for (int index = 0; __nvshim_constructors[index]; index++)
        __nvshim_constructors[index]();
}

/* Takes the place of cudaDeviceReset, which destroys the buffers, in the unit's host code. */
ONE_PER_LIBRARY cudaError_t __nvshim_device_reset(void)
{
    int device;
    if (__nvshim_units && cudaGetDevice(&device) == cudaSuccess)
        for (struct unit *unit = __nvshim_units; unit; unit = unit->next)
            unit->collect(device);
    __nvshim_explained = 1;
    return cudaDeviceReset();
}

#if HAS_BUFFERS

/* An entry of the unit's directory on the device. The last is empty. */
struct entry {
    const char *label; /* the name and the description, each ending in NUL */
    size_t label_size;
    const void *data;
    size_t size;
};

#pragma weak nvshim_on_result
extern void *__dso_handle __attribute__((visibility("hidden")));
extern int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);
extern void __cudaRegisterVar(void **, char *, char *, const char *, int, size_t, int, int);

static char directory; /* stands for the device's variable, as cudafe++'s shadows do */

static void warn(const char *what, const char *why)
{
    fprintf(stderr, "nvshim: warning: %s: %s\n", what, why);
}

static void *driver_function(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return driver ? dlsym(driver, name) : NULL;
}

/* Asks the driver, because the runtime would start up every device that it is asked about. */
static int device_count(void)
{
    int (*get_count)(int *) = (int (*)(int *))driver_function("cuDeviceGetCount");
    int count;
    return get_count && get_count(&count) == 0 ? count : 0;
}

static int is_in_use(int device)
{
    int (*get_state)(int, unsigned *, int *) =
        (int (*)(int, unsigned *, int *))driver_function("cuDevicePrimaryCtxGetState");
    unsigned flags;
    int active;
    return get_state && get_state(device, &flags, &active) == 0 && active;
}

/* With the process id, this tells runs apart, and every library of a run agrees on it. */
static unsigned long long start_time(void)
{
    char line[1024] = "";
    FILE *file = fopen("/proc/self/stat", "r");
    if (file) {
        line[fread(line, 1, sizeof line - 1, file)] = 0;
        fclose(file);
    }
    char *field = strrchr(line, ')');
    for (int number = 2; field && number < 22; number++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, 0777);
        *slash = '/';
    }
}

/* Writes NAME.UNIT.DEVICE.N.bin and then the .json that makes it visible to `nvshim report`. */
static void write_files(const nvshim_result *result)
{
    const char *folder = getenv("NVSHIM_RESULTS");
    char path[PATH_MAX + 16];
    FILE *file = NULL;
    errno = EEXIST;
    for (int number = 0; !file && errno == EEXIST; number++) {
        snprintf(path, PATH_MAX, "%s/%s-%ld-%llu/%s." TEXT(UNIT) ".%d.%d.bin",
                 folder && *folder ? folder : "nvshim-results", program_invocation_short_name,
                 (long)getpid(), start_time(), result->name, result->device, number);
        make_folders(path);
        file = fopen(path, "wbx");
    }
    int failed = !file;
    if (file)
        failed = (fwrite(result->data, 1, result->size, file) != result->size) | (fclose(file) != 0);
    if (!failed) {
        strcpy(path + strlen(path) - strlen("bin"), "json");
        failed = !(file = fopen(path, "w"));
    }
    if (!failed) {
        fprintf(file, "{\"version\": 1, \"name\": \"%s\", \"device\": %d, \"description\": %s}\n",
                result->name, result->device, result->description);
        failed = ferror(file) | (fclose(file) != 0);
    }
    if (failed)
        warn(path, strerror(errno));
}

static cudaError_t deliver(const struct entry *entry, int device)
{
    char *data = malloc(entry->size + entry->label_size);
    if (!data)
        return cudaErrorMemoryAllocation;
    char *label = data + entry->size;
    cudaError_t error = cudaMemcpy(data, entry->data, entry->size, cudaMemcpyDeviceToHost);
    if (!error)
        error = cudaMemcpy(label, entry->label, entry->label_size, cudaMemcpyDeviceToHost);
    if (!error) {
        nvshim_result result = {label, label + strlen(label) + 1, data, entry->size, device};
        if (!nvshim_on_result || !nvshim_on_result(&result))
            write_files(&result);
    }
    free(data);
    return error;
}

static cudaError_t deliver_all(int device)
{
    const struct entry *address;
    cudaError_t error = cudaDeviceSynchronize();
    if (error)
        return error;
    error = cudaGetSymbolAddress((void **)&address, &directory);
    if (error == cudaErrorSymbolNotFound || error == cudaErrorInvalidSymbol)
        warn("passes have no results", "they did not run on the code for this device's architecture");
    if (error == cudaErrorSymbolNotFound || error == cudaErrorInvalidSymbol ||
        error == cudaErrorNoKernelImageForDevice) {
        cudaGetLastError();
        return cudaSuccess;
    }
    for (struct entry entry; !error; address++) {
        error = cudaMemcpy(&entry, address, sizeof entry, cudaMemcpyDeviceToHost);
        if (error || !entry.label)
            break;
        error = deliver(&entry, device);
    }
    return error;
}

static void collect(int device)
{
    int previous;
    if (!is_in_use(device))
        return;
    cudaError_t error = cudaGetDevice(&previous);
    if (!error && !(error = cudaSetDevice(device))) {
        error = deliver_all(device);
        if (is_in_use(previous))
            cudaSetDevice(previous);
    }
    if (error)
        warn("cannot read the results of passes", cudaGetErrorString(error));
    __nvshim_explained = 1;
}

static struct unit self = {collect, NULL};

static void collect_at_exit(void)
{
    struct unit **link = &__nvshim_units;
    while (*link && *link != &self)
        link = &(*link)->next;
    if (!*link)
        return; /* done already */
    *link = self.next;
    int count = device_count();
    for (int device = 0; device < count; device++)
        collect(device);
    if (count && !__nvshim_explained++)
        warn("passes have no results", "no device was used, or it was reset by code that nvshim "
                                       "did not compile");
}

/* The CUDA runtime shuts down in an atexit handler that is newer than any a constructor can
   register. glibc's exit runs the calling thread's destructors before all such handlers. */
static void end_of_thread(void *unused)
{
    (void)unused;
    if (syscall(SYS_gettid) == getpid())
        collect_at_exit();
    else
        atexit(collect_at_exit); /* the thread that loaded this library has ended */
}

__attribute__((visibility("hidden"))) void HOOK(void **fatbin)
{
    static char name[] = "__nvshim_results_" TEXT(UNIT);
    __cudaRegisterVar(fatbin, &directory, name, name, 0, sizeof(struct entry), 0, 0);
    self.next = __nvshim_units;
    __nvshim_units = &self;
    __cxa_thread_atexit_impl(end_of_thread, NULL, &__dso_handle);
    atexit(collect_at_exit);
}

#endif
