/* What the CUDA driver does in this process, as seen through CUPTI. */
#ifndef NVSHIM_EVENTS_H
#define NVSHIM_EVENTS_H

#include <cuda.h>
#include <pthread.h>
#include <stdio.h>

#include "nvshim_host.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HIDDEN __attribute__((visibility("hidden")))
#define TEXT_(word) #word
#define TEXT(word) TEXT_(word)
#define WARN(format, ...) fprintf(stderr, "nvshim: warning: " format "\n", ##__VA_ARGS__)

/* A call of libcuda, which the program need not be linked with. */
#define DRIVER(function, ...)                                        \
    __extension__({                                                  \
        static __typeof__(&function) found;                          \
        if (!found)                                                  \
            found = (__typeof__(found))__nvshim_driver(TEXT(function)); \
        found ? found(__VA_ARGS__) : CUDA_ERROR_NOT_FOUND;           \
    })

HIDDEN void *__nvshim_driver(const char *name);
HIDDEN void *__nvshim_cupti(const char *name);

struct launch {
    nvshim_launch shown;
    CUfunction function;
    CUmodule module;
    const CUlaunchAttribute *attributes;
    unsigned attribute_count;
    int is_cooperative;
};

/* Any member may be NULL. */
struct listener {
    void (*allocation)(const nvshim_allocation *allocation, int is_made);
    void (*launch)(const struct launch *launch);
    void (*unload)(CUcontext context, CUmodule module); /* no module: the context ends */
    void (*call)(int is_entering);                      /* of any function of the driver */
    struct listener *next;
};

/* CUPTI takes one subscriber, so a process has one of these for all its libraries. */
struct events {
    /* Returns NULL, or why there will be no events. The allocations so far are told at once. */
    const char *(*listen)(struct listener *listener);
    void (*pool_piece)(void *address, size_t size, int is_in_use);
    /* Whether the context's work ended in time. `meanwhile` is called now and then. */
    int (*wait)(CUcontext context, double seconds, void (*meanwhile)(void));
    /* Between 1 and -1, this thread's calls are nvshim's own, and nobody hears of them. */
    void (*own_calls)(int step);
    pthread_mutex_t *lock; /* recursive, and held while allocations are told */
};

HIDDEN const struct events *__nvshim_events(void);
/* Keeps the library that holds this address loaded. */
HIDDEN void __nvshim_pin(const void *address);

#ifdef __cplusplus
}
#endif

#endif
