/* Preloaded, it makes every lock file of a trial seem to be on NFS. */
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fstatfs64(int descriptor, struct statfs64 *system)
{
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    int result = (int)syscall(SYS_fstatfs, descriptor, system);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/.lock-"))
        system->f_type = NFS_SUPER_MAGIC;
    return result;
}
