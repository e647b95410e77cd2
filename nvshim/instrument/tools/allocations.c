/* Keeps a table of the program's allocations on the device, and describes those that memcheck's
   records name. allocations.cuh reads the table. */
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <nvshim_host.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FRAMES 32
#define FREED (1ull << 63)
#define PADDED (1ull << 62)

struct extent {
    uint64_t start, size;
};

struct table {
    uint32_t count, generation;
    uint64_t unused;
    struct extent cache[1024], sorted[];
};

/* As memcheck.cu has it. */
struct record {
    uint64_t count, address[2], start[2], bytes[2], size, generation, place[3];
};

/* Each word has a ticket above its half. */
static uint64_t joined(const uint64_t halves[2])
{
    return halves[1] << 32 | (uint32_t)halves[0];
}

struct known {
    uint64_t start, size;
    nvshim_memory kind;
    int is_freed, is_pool;
    void *made[FRAMES], *freed[FRAMES];
    struct known *next;
};

static void *whole, *pieces;   /* trees of tsearch, each without overlaps */
static struct known *replaced; /* since the last table, which may still name them */
static uint64_t changes = 1;
static uint32_t generation;
static struct table *table;
static size_t room;
static struct known **listed; /* beside the table's extents */
static int is_for_graph, has_unchecked;

static int compare(const void *left, const void *right)
{
    const struct known *one = left, *other = right;
    return one->start + one->size <= other->start ? -1 : other->start + other->size <= one->start;
}

static struct known *overlapping(void **tree, const struct known *key)
{
    struct known **node = tfind(key, tree, compare);
    return node ? *node : NULL;
}

static void forget(void **tree, const struct known *key)
{
    for (struct known *old; (old = overlapping(tree, key));) {
        tdelete(old, tree, compare);
        old->next = replaced, replaced = old;
    }
}

void nvshim_on_allocate(const nvshim_allocation *allocation)
{
    struct known *made = calloc(1, sizeof *made), *pool;
    if (!made)
        return;
    made->start = (uintptr_t)allocation->address, made->size = allocation->size, made->kind = allocation->kind;
    backtrace(made->made, FRAMES);
    forget(&pieces, made);
    if (made->kind != NVSHIM_POOLED)
        forget(&whole, made);
    else if ((pool = overlapping(&whole, made)))
        pool->is_pool = 1;
    tsearch(made, made->kind == NVSHIM_POOLED ? &pieces : &whole, compare);
    changes++;
}

void nvshim_on_release(const nvshim_allocation *allocation)
{
    struct known key = {(uintptr_t)allocation->address, allocation->size};
    struct known *found = overlapping(allocation->kind == NVSHIM_POOLED ? &pieces : &whole, &key);
    if (!found)
        return;
    if (allocation->kind != NVSHIM_POOLED)
        forget(&pieces, &key);
    found->is_freed = 1, found->is_pool = 0;
    backtrace(found->freed, FRAMES);
    changes++;
}

/* A graph runs with memory that was free or pooled when it was captured. Ranges that cuMemMap
   made lie end to end, and are meant to be used as one. */
static void list_one(const void *node, VISIT visit, int depth)
{
    struct known *each = *(struct known *const *)node;
    int is_doubtful = each->is_freed || each->kind == NVSHIM_POOLED;
    if ((visit != postorder && visit != leaf) || each->kind == NVSHIM_MAPPED ||
        (is_for_graph ? is_doubtful : each->is_pool))
        return;
    if (table->count == room) {
        room = 2 * room + 64;
        table = realloc(table, sizeof *table + room * sizeof *table->sorted);
        listed = realloc(listed, room * sizeof *listed);
    }
    listed[table->count++] = each;
}

static int by_start(const void *left, const void *right)
{
    return compare(*(struct known *const *)left, *(struct known *const *)right);
}

static void make_table(void)
{
    for (struct known *old; (old = replaced); free(old))
        replaced = old->next;
    table = table ? table : calloc(1, sizeof *table);
    table->count = 0, table->generation = ++generation;
    twalk(whole, list_one), twalk(pieces, list_one);
    qsort(listed, table->count, sizeof *listed, by_start);
    for (size_t at = 0; at < table->count; at++) {
        const struct known *each = listed[at];
        int is_padded = each->kind == NVSHIM_DEVICE || each->kind == NVSHIM_MANAGED ||
                        each->kind == NVSHIM_STREAM_ORDERED;
        table->sorted[at] = (struct extent){each->start, each->size | each->is_freed * FREED | is_padded * PADDED};
    }
}

/* Each frame as its file, NUL, its address there, NUL. An empty file ends the list. */
static void print_frames(FILE *out, void *const *frames)
{
    char program[4096] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        *program = '?';
    for (int at = 0; at < FRAMES && frames[at]; at++) {
        Dl_info found;
        struct link_map *library;
        if (!dladdr1(frames[at], &found, (void **)&library, RTLD_DL_LINKMAP))
            continue;
        char *path = realpath(*library->l_name ? library->l_name : program, NULL);
        fprintf(out, "%s%c%lu%c", path ? path : "?", 0, (uintptr_t)frames[at] - 1 - library->l_addr, 0);
        free(path);
    }
    fputc(0, out);
}

/* Whether it was freed is what the kernel saw, since most programs free it afterwards. */
static void describe(size_t index, const struct record *record)
{
    const struct known *each = listed[index];
    int was_freed = !!(table->sorted[index].size & FREED);
    char *data, description[250];
    size_t size;
    FILE *out = open_memstream(&data, &size);
    if (!out)
        return;
    print_frames(out, each->made), print_frames(out, was_freed ? each->freed : (void *[]){NULL});
    fclose(out);
    snprintf(description, sizeof description,
             "{\"version\": 1, \"record\": [%lu, %lu, %u], \"start\": %lu, \"size\": %lu, \"kind\": %d, \"freed\": %d}",
             joined(record->address), joined(record->start), generation, each->start, each->size, each->kind, was_freed);
    nvshim_write_result(&(nvshim_result){"memcheck_allocation", description, data, size});
    free(data);
}

static void describe_named(const struct record *records, size_t size)
{
    for (const struct record *each = records; table && each < records + size / sizeof *each; each++) {
        uint64_t address = joined(each->address), start = joined(each->start), bytes = joined(each->bytes);
        for (size_t at = 0; each->count && (uint32_t)each->generation == generation && at < table->count; at++)
            if (listed[at]->start == start || (listed[at]->start == start + 1 && bytes == listed[at]->size + 1)) {
                int is_joined = (int64_t)bytes > (int64_t)listed[at]->size; /* with the next */
                describe(at + (is_joined && address >= listed[at]->start + listed[at]->size), each);
            }
    }
}

static void describe_so_far(nvshim_buffer *buffers)
{
    for (nvshim_buffer *each = buffers; each; each = each->next) {
        void *records = each->mark && !strcmp(each->name, "memcheck") ? malloc(each->size) : NULL;
        if (records && nvshim_read(each, 0, records, each->size))
            describe_named(records, each->size), each->mark = 0;
        free(records);
    }
}

/* Kernels that are still queued must see the old table. */
static void update(nvshim_buffer *buffer, const nvshim_launch *launch)
{
    static const struct table empty;
    int is_idle = nvshim_wait();
    if (is_idle) {
        describe_so_far(launch->buffers);
        make_table();
        size_t size = sizeof *table + table->count * sizeof *table->sorted;
        is_idle = (size <= buffer->size || nvshim_resize(buffer, 2 * size)) && nvshim_write(buffer, 0, table, size);
    }
    buffer->mark = is_idle ? changes : 0;
    if (!is_idle && nvshim_write(buffer, 0, &empty, sizeof empty) && !has_unchecked++)
        nvshim_write_result(&(nvshim_result){"allocations_unknown", "{\"version\": 1}", "", 0});
}

void nvshim_on_launch(const nvshim_launch *launch)
{
    if (launch->is_captured)
        return;
    for (nvshim_buffer *each = launch->buffers; each; each = each->next) {
        if (!each->is_launched || strcmp(each->name, "allocations"))
            continue;
        changes += is_for_graph != !launch->kernel, is_for_graph = !launch->kernel;
        if (each->mark != changes)
            update(each, launch);
    }
    for (nvshim_buffer *each = launch->buffers; each; each = each->next)
        if (each->is_launched && !strcmp(each->name, "memcheck"))
            each->mark = 1;
}

int nvshim_on_result(const nvshim_result *result)
{
    if (strcmp(result->name, "memcheck") && strcmp(result->name, "memcheck_locals"))
        return 0;
    const struct record *records = result->data;
    describe_named(records, result->size);
    for (size_t at = 0; at < result->size / sizeof *records; at++)
        if (records[at].count)
            nvshim_fail("memcheck found errors; `nvshim report` shows them");
    if (result->fault)
        nvshim_fail("memcheck: a kernel faulted; `nvshim report` has what was found until then");
    if (!generation && !has_unchecked++)
        nvshim_write_result(&(nvshim_result){"allocations_unknown", "{\"version\": 1}", "", 0});
    return 0;
}
