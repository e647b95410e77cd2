/* For a cubin that Python loads: what unit.c does for an object. */
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

extern HIDDEN char __nvshim_run[4096];

void nvshim_start(const char *tag, int needs_events)
{
    struct unit *unit = malloc(sizeof *unit);
    *unit = (struct unit){strdup(tag), needs_events};
    __nvshim_add_unit(unit);
}

void nvshim_collect(const char *run)
{
    strncpy(__nvshim_run, run, sizeof __nvshim_run - 1);
    __nvshim_collect(-1, 0);
}
