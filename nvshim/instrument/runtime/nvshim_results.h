/* For link-host files: receiving the result buffers of passes. */
#ifndef NVSHIM_RESULTS_H
#define NVSHIM_RESULTS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nvshim_result {
    const char *name;        /* as given to module.result_buffer */
    const char *description; /* JSON */
    const void *data;        /* a copy in host memory, valid during the call */
    size_t size;
    int device;
    const char *fault;       /* NULL, or the error with which a kernel ended the context */
} nvshim_result;

/* Define this to receive each buffer of each unit from each device in use, at exit and before
   cudaDeviceReset. Return nonzero if the buffer need not also be written to a file. */
int nvshim_on_result(const nvshim_result *result);

#ifdef __cplusplus
}
#endif

#endif
