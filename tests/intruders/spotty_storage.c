/* Preloaded, it gives the storage two faults that the library's own seam cannot.
 *   SPOTTY_QUOTA  the bytes that all state files may have together. statvfs does not show it
 *   SPOTTY_FILE   trainrun cannot open a file of this name while the file "unreadable" exists. If
 *                 that is not empty, the first failure removes it */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static long long state_bytes(void)
{
    glob_t found = {0};
    long long bytes = 0;
    glob("train_results/*/*/{.scratch-*,checkpoint_*}/state-*", GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat facts;
        bytes += stat(found.gl_pathv[i], &facts) == 0 ? facts.st_size : 0;
    }
    globfree(&found);
    return bytes;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int descriptor, const void *data, size_t size)
{
    const char *quota = getenv("SPOTTY_QUOTA");
    if (quota && size > 100000 && state_bytes() + (long long)size > strtoll(quota, NULL, 10)) {
        errno = EDQUOT;
        return -1;
    }
    return syscall(SYS_write, descriptor, data, size);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int open64(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    const char *name = getenv("SPOTTY_FILE"), *base = strrchr(path, '/');
    struct stat facts;
    if (!name || !base || strcmp(base + 1, name) != 0
        || strcmp(program_invocation_short_name, "trainrun") != 0
        || stat("unreadable", &facts) != 0)
        return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    if (facts.st_size)
        unlink("unreadable");
    errno = ESTALE;
    return -1;
}
