/* Between the parts of the host runtime, of which a program or a library keeps one copy. */
#include "events.h"

/* One for each object with buffers. */
struct unit {
    const char *tag;
    int needs_events; /* to be of any use, as with a stream */
    /* Its directory on a device, if the runtime API knows the unit. Makes that device current. */
    CUdeviceptr (*find)(int device);
    struct unit *next;
};

struct callbacks {
    __typeof__(nvshim_on_allocate) *on_allocate, *on_release;
    __typeof__(nvshim_on_launch) *on_launch;
    __typeof__(nvshim_on_records) *on_records;
    __typeof__(nvshim_on_result) *on_result;
    struct callbacks *next;
};

enum kind { RESULT, INPUT, STREAM }; /* as in buffers.py */

/* As stream.cu has it. */
struct stream {
    uint64_t words, capacity, waits, admitted, head, limit, dropped;
    volatile uint64_t *ring; /* the count of records taken, then each with its number first */
};

struct buffer {
    nvshim_buffer shown;
    enum kind kind;
    const struct unit *unit;
    CUmodule module;      /* NULL if it was not seen at a launch */
    int is_moved;         /* out of its module: 1 into device memory, 2 into managed memory */
    struct stream stream; /* the host's copy */
    FILE *file;           /* of a stream's records */
    char *path;
};

HIDDEN void __nvshim_add_unit(struct unit *unit);
HIDDEN void __nvshim_add_callbacks(struct callbacks *callbacks);
/* Hands over the results of one device, or with -1 of all. `is_last` if their memory goes. */
HIDDEN void __nvshim_collect(int device, int is_last);

HIDDEN FILE *__nvshim_create_file(const char *name, const char *tag, int device, char **path);
HIDDEN void __nvshim_finish_file(FILE *file, char *path, const nvshim_result *result, const char *more);
HIDDEN void __nvshim_watch_exit(void);
