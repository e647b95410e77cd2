/* For host code that goes with a pass: `link-host` files, and those of `module.link_host`.
   Define any of the nvshim_on_* functions. They are called one at a time. See docs/host-code.md. */
#ifndef NVSHIM_HOST_H
#define NVSHIM_HOST_H

#include <stdint.h>

#include "nvshim_results.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum nvshim_memory {
    NVSHIM_DEVICE,
    NVSHIM_MANAGED,
    NVSHIM_PINNED,
    NVSHIM_STREAM_ORDERED,
    NVSHIM_MAPPED, /* by cuMemMap */
    NVSHIM_POOLED  /* by nvshim_declare */
} nvshim_memory;

typedef struct nvshim_allocation {
    void *address;
    size_t size;
    nvshim_memory kind;
    void *context; /* a CUcontext, or NULL if pooled */
} nvshim_allocation;

/* A result buffer or an input buffer, in one context. */
typedef struct nvshim_buffer {
    const char *name, *description;
    void *address; /* on the device */
    size_t size;
    int is_launched; /* whether the code that is about to run has this buffer */
    uint64_t mark;   /* yours, and at first 0 */
    struct nvshim_buffer *next;
} nvshim_buffer;

typedef struct nvshim_argument {
    const void *value;
    size_t size;
} nvshim_argument;

typedef struct nvshim_launch {
    const char *kernel; /* its symbol, or NULL for a whole graph */
    unsigned grid[3], block[3];
    size_t shared; /* bytes of dynamic shared memory */
    const nvshim_argument *arguments;
    size_t argument_count;
    void *context, *stream;
    int is_captured;        /* into a graph, so that it does not run now */
    nvshim_buffer *buffers; /* all that the context has */
} nvshim_launch;

typedef struct nvshim_records {
    const char *name, *description; /* as given to module.stream */
    const uint64_t *words;
    size_t count, words_each;
    int device;
} nvshim_records;

#pragma GCC visibility push(hidden) /* each library has its own */

void nvshim_on_allocate(const nvshim_allocation *allocation);
void nvshim_on_release(const nvshim_allocation *allocation);
void nvshim_on_launch(const nvshim_launch *launch);
/* May be called on a thread of its own, which must not call CUDA. Return nonzero if the records
   need not also be written to a file. */
int nvshim_on_records(const nvshim_records *records);

/* For nvshim_on_launch. Each returns whether it succeeded, and works while a graph is captured. */
int nvshim_write(const nvshim_buffer *buffer, size_t offset, const void *data, size_t size);
int nvshim_read(const nvshim_buffer *buffer, size_t offset, void *data, size_t size);
/* Gives an input buffer other memory, all zeros. No kernel may be using it. */
int nvshim_resize(nvshim_buffer *buffer, size_t size);
/* Waits for the context's kernels and hands over their records. It gives up after ten seconds,
   since a kernel may be waiting for this very thread, and at once during a capture. */
int nvshim_wait(void);

/* Writes a result of the host's own among the run's files. */
void nvshim_write_result(const nvshim_result *result);
/* Has the program print this and end with status 1, if it would end with 0. */
void nvshim_fail(const char *message);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#include "nvshim_pool.h"

#endif
