/* Starts one group of host files. Compiled with the macros that give its names their suffix. */
#include "runtime.h"

#define MAYBE(name) extern __typeof__(name) name __attribute__((weak)) HIDDEN
MAYBE(nvshim_on_allocate);
MAYBE(nvshim_on_release);
MAYBE(nvshim_on_launch);
MAYBE(nvshim_on_records);
extern __typeof__(nvshim_on_result) nvshim_on_result __attribute__((weak));

/* Every object holds a copy of the group, of which the linker chooses one. */
__attribute__((weak)) HIDDEN int __nvshim_started;
extern void (*const __nvshim_constructors[])(void) HIDDEN;

__attribute__((constructor)) static void start(void)
{
    static struct callbacks own = {nvshim_on_allocate, nvshim_on_release, nvshim_on_launch,
                                   nvshim_on_records, nvshim_on_result};
    if (__nvshim_started++)
        return;
    for (int index = 0; __nvshim_constructors[index]; index++)
        __nvshim_constructors[index]();
    __nvshim_add_callbacks(&own);
}
