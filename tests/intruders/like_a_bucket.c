/* Preloaded, it renames files but no directory, as a mount of object storage does. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int rename(const char *from, const char *to)
{
    struct stat facts;
    if (lstat(from, &facts) != 0 || !S_ISDIR(facts.st_mode))
        return renameat(AT_FDCWD, from, AT_FDCWD, to);
    errno = ENOSYS;
    return -1;
}
