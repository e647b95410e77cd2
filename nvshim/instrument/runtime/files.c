/* The files of a run's results, and its exit status. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime.h"

HIDDEN char __nvshim_run[PATH_MAX]; /* the run's folder, if it is not the usual one */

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

/* NAME.UNIT.DEVICE.N.bin, with the first N that is free. */
FILE *__nvshim_create_file(const char *name, const char *tag, int device, char **path)
{
    const char *folder = getenv("NVSHIM_RESULTS");
    char run[PATH_MAX];
    FILE *file = NULL;
    snprintf(run, sizeof run, "%s/%s-%ld-%llu", folder && *folder ? folder : "nvshim-results",
             program_invocation_short_name, (long)getpid(), start_time());
    *path = malloc(2 * PATH_MAX);
    errno = *path ? EEXIST : ENOMEM;
    for (int number = 0; !file && errno == EEXIST; number++) {
        snprintf(*path, PATH_MAX + 128, "%s/%s.%s.%d.%d.bin", *__nvshim_run ? __nvshim_run : run,
                 name, tag, device, number);
        make_folders(*path);
        file = fopen(*path, "wbxe");
    }
    if (!file)
        WARN("%s: %s", *path ? *path : name, strerror(errno));
    return file;
}

/* Writes the bytes, and then the .json that makes them visible to `nvshim report`. */
void __nvshim_finish_file(FILE *file, char *path, const nvshim_result *result, const char *more)
{
    if (!file)
        return free(path);
    fwrite(result->data, 1, result->size, file);
    int failed = ferror(file) | (fclose(file) != 0);
    if (!failed) {
        strcpy(path + strlen(path) - strlen("bin"), "json");
        failed = !(file = fopen(path, "w"));
    }
    if (!failed) {
        fprintf(file, "{\"version\": 1, \"name\": \"%s\", \"device\": %d, %s\"description\": %s}\n",
                result->name, result->device, more, result->description ? result->description : "null");
        failed = ferror(file) | (fclose(file) != 0);
    }
    if (failed)
        WARN("%s: %s", path, strerror(errno));
    free(path);
}

void nvshim_write_result(const nvshim_result *result)
{
    char *path;
    FILE *file = __nvshim_create_file(result->name, "host", result->device, &path);
    __nvshim_finish_file(file, path, result, "");
}

static char *failures;

void nvshim_fail(const char *message)
{
    char *longer;
    if (!(failures && strstr(failures, message)) &&
        asprintf(&longer, "%snvshim: %s\n", failures ? failures : "", message) > 0)
        free(failures), failures = longer;
}

static void end_with_failures(int status, void *process)
{
    if (!failures || (intptr_t)process != getpid())
        return;
    fflush(NULL);
    fputs(failures, stderr);
    failures = NULL;
    if (!status)
        exit(1); /* glibc goes on with the handlers that are left, and takes the new status */
}

/* Called at the start, so that the handler runs late. */
void __nvshim_watch_exit(void)
{
    __nvshim_pin(&failures);
    on_exit(end_with_failures, (void *)(intptr_t)getpid());
}
