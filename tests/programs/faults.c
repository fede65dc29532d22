/* Fails allocations and file operations, as these variables say:
 *   FAULT_ON     "alloc", "json" (jansson's allocations), "file", or one operation such as "write"
 *   FAULT_PATH   only where the path holds this text
 *   FAULT_AT     the first to fail, counted from 1
 *   FAULT_MODE   "once", "always", "kill", "stall" (block while the file FAULT_WHILE exists), or
 *                "power" (kill, having listed each sync in the file "fault-syncs")
 *   FAULT_RANK   only on this rank
 * The first fault creates the file "fault-fired". At exit, "fault-count" gets how many could have
 * failed. */
#include "base/memory.h"
#include "script.h"

#include <dirent.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *target, *path_part, *mode, *stall_file;
static long first;
static atomic_long count;

/* A line of the inode, its size and any names in it, with slashes between. */
static void note_sync(const char *path)
{
    struct stat facts;
    char keeper[64];
    FILE *log = stat(path, &facts) == 0 ? fopen("fault-syncs", "a") : NULL;
    if (!log)
        return;
    /* A second link keeps the inode's number from being used again. */
    snprintf(keeper, sizeof keeper, "inode-%ju", (uintmax_t)facts.st_ino);
    DIR *directory = link(path, keeper) == 0 ? NULL : opendir(path);
    fprintf(log, "%ju/%jd", (uintmax_t)facts.st_ino, (intmax_t)facts.st_size);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        fprintf(log, "/%s", entry->d_name);
    fputc('\n', log);
    fclose(log);
    if (directory)
        closedir(directory);
}

static int maybe_fail(const char *operation, const char *path)
{
    bool is_allocation = !strcmp(operation, "alloc") || !strcmp(operation, "json");
    bool cuts_power = !strcmp(mode, "power");
    if ((strcmp(target, operation) != 0 && (strcmp(target, "file") != 0 || is_allocation))
        || !strstr(path, path_part))
        return 0;
    long number = atomic_fetch_add(&count, 1) + 1;
    if (number < first && cuts_power && !strcmp(operation, "sync"))
        note_sync(path);
    if (number < first || (number > first && !strcmp(mode, "once")))
        return 0;
    if (number == first)
        close(creat("fault-fired", 0666));
    if (cuts_power || !strcmp(mode, "kill"))
        raise(SIGKILL);
    if (strcmp(mode, "stall") != 0)
        return is_allocation ? ENOMEM : EIO;
    while (access(stall_file, F_OK) == 0)
        script_sleep(0.01);
    return 0;
}

static void *allocate_for_jansson(size_t size)
{
    return fault_fires("json", "") ? NULL : malloc(size);
}

static void store_count(void)
{
    FILE *file = fopen("fault-count", "w");
    if (!file)
        return;
    fprintf(file, "%ld\n", atomic_load(&count));
    fclose(file);
}

static const char *variable(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value ? value : fallback;
}

/* Open MPI leaks, so only a test that sorts the report asks for one. */
const char *__lsan_default_options(void); /* NOLINT(bugprone-reserved-identifier) */
const char *__lsan_default_options(void)  /* NOLINT(bugprone-reserved-identifier) */
{
    return "detect_leaks=0:handle_segv=0";
}

__attribute__((constructor)) static void install(void)
{
    const char *rank = variable("PMIX_RANK", variable("PMI_RANK", "0"));
    target = variable("FAULT_ON", "");
    path_part = variable("FAULT_PATH", "");
    mode = variable("FAULT_MODE", "once");
    stall_file = variable("FAULT_WHILE", "");
    first = strtol(variable("FAULT_AT", "1"), NULL, 10);
    if (strcmp(variable("FAULT_RANK", rank), rank) != 0)
        return;
    fault_hook = maybe_fail;
    json_set_alloc_funcs(allocate_for_jansson, free);
    atexit(store_count);
}
