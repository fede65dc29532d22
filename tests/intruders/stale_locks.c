/* Preloaded, it has a network file system's faults with the files of a trial's lock.
 *   While the file "stale" exists, they give ESTALE.
 *   With LOCKS_BEHIND_S set, their times are that far behind, as by a server's clock.
 *   With LOCKS_SYNCED set, each one that is synced is named in that file. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_lock(int descriptor, char path[4096])
{
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t size = readlink(link, path, 4095);
    path[size > 0 ? size : 0] = '\0';
    return strstr(path, "/.lock-") != NULL;
}

static int is_stale(void)
{
    int exists = access("stale", F_OK) == 0;
    errno = ESTALE;
    return exists;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fstat64(int descriptor, struct stat64 *facts)
{
    char path[4096];
    const char *behind = getenv("LOCKS_BEHIND_S");
    int is_ours = is_lock(descriptor, path);
    if (is_ours && is_stale())
        return -1;
    int result = (int)syscall(SYS_fstat, descriptor, facts);
    if (is_ours && behind)
        facts->st_mtim.tv_sec -= strtol(behind, NULL, 10);
    return result;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int open64(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    return strstr(path, "/.lock-") && is_stale()
               ? -1
               : (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fdatasync(int descriptor)
{
    char path[4096];
    const char *list = getenv("LOCKS_SYNCED");
    if (list && is_lock(descriptor, path)) {
        int file = (int)syscall(SYS_openat, AT_FDCWD, list, O_WRONLY | O_CREAT | O_APPEND, 0666);
        dprintf(file, "%s\n", path);
        close(file);
    }
    return (int)syscall(SYS_fdatasync, descriptor);
}
