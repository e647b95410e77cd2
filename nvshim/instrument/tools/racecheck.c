/* Gives racecheck its shadow memory, and the program its exit status. */
#include <nvshim_host.h>
#include <stdio.h>
#include <string.h>

#define FEWEST_BITS 12
#define MOST_LAUNCHES (1 << 19) /* half of what the shadow can tell apart */
#define RESULT_WORDS 4          /* before the pairs, each of which starts with its sites */
#define PAIR_WORDS 12

static size_t bytes_for(uint64_t bits) { return 256 + 16 * ((3ull << bits) + (1 << bits - 6) + (1 << bits - 3)); }

/* The kernels of a graph have the same numbers each time that it runs, so it needs a clean one. */
void nvshim_on_launch(const nvshim_launch *launch)
{
    for (nvshim_buffer *each = launch->buffers; each && !launch->is_captured; each = each->next) {
        if (strcmp(each->name, "racecheck_shadow"))
            continue;
        each->mark += each->mark > 0;
        if (!each->is_launched || (each->mark && each->mark < MOST_LAUNCHES && launch->kernel))
            continue;
        if (each->mark && !nvshim_wait())
            continue;
        uint64_t bits = FEWEST_BITS, megabytes = 0;
        sscanf(each->description, "%lu", &megabytes);
        while (bits < 30 && bytes_for(bits + 1) <= megabytes << 20)
            bits++;
        while (bits > FEWEST_BITS && !nvshim_resize(each, bytes_for(bits)))
            bits--;
        nvshim_write(each, 0, &bits, sizeof bits);
        each->mark = 1;
    }
}

int nvshim_on_result(const nvshim_result *result)
{
    const uint64_t *words = result->data;
    if (!strcmp(result->name, "racecheck"))
        for (size_t at = RESULT_WORDS; at < result->size / sizeof *words; at += PAIR_WORDS)
            if (words[at])
                nvshim_fail("racecheck found races; `nvshim report` shows them");
    return 0;
}
