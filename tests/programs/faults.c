/* Fails the library's own allocations and file operations, as these variables say:
 *   FAULT_ON     "alloc", "file", or one operation such as "write"
 *   FAULT_PATH   only where the path holds this text
 *   FAULT_AT     the first to fail, counted from 1
 *   FAULT_MODE   "once", "always", "kill", or "stall" (block while the file FAULT_WHILE exists)
 *   FAULT_RANK   only on this rank
 * The first fault creates the file "fault-fired". */
#include "base/fault.h"
#include "script.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *target, *path_part, *mode, *stall_file;
static long first;
static atomic_long count;

static int maybe_fail(const char *operation, const char *path)
{
    bool is_allocation = !strcmp(operation, "alloc");
    if ((strcmp(target, operation) != 0 && (strcmp(target, "file") != 0 || is_allocation))
        || !strstr(path, path_part))
        return 0;
    long number = atomic_fetch_add(&count, 1) + 1;
    if (number < first || (number > first && !strcmp(mode, "once")))
        return 0;
    if (number == first)
        close(creat("fault-fired", 0666));
    if (!strcmp(mode, "kill"))
        raise(SIGKILL);
    if (strcmp(mode, "stall") != 0)
        return is_allocation ? ENOMEM : EIO;
    while (access(stall_file, F_OK) == 0)
        script_sleep(0.01);
    return 0;
}

static const char *variable(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value ? value : fallback;
}

__attribute__((constructor)) static void install(void)
{
    const char *rank = variable("PMIX_RANK", variable("PMI_RANK", "0"));
    target = variable("FAULT_ON", "");
    path_part = variable("FAULT_PATH", "");
    mode = variable("FAULT_MODE", "once");
    stall_file = variable("FAULT_WHILE", "");
    first = strtol(variable("FAULT_AT", "1"), NULL, 10);
    if (!strcmp(variable("FAULT_RANK", rank), rank))
        fault_hook = maybe_fail;
}
