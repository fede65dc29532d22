/* Preloaded, it adds a line to the file "storage-calls" whenever trainrun opens, lists or looks for
 * a path in the storage. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void note(const char *call, const char *path)
{
    if (strcmp(program_invocation_short_name, "trainrun") != 0 || !strstr(path, "train_results"))
        return;
    int log = openat(AT_FDCWD, "storage-calls", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    dprintf(log, "%s %s\n", call, path);
    close(log);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int open64(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    note("open", path);
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int access(const char *path, int mode)
{
    note("access", path);
    return faccessat(AT_FDCWD, path, mode, 0);
}

DIR *opendir(const char *path)
{
    DIR *(*real)(const char *);
    memcpy(&real, &(void *){dlsym(RTLD_NEXT, "opendir")}, sizeof real);
    note("list", path);
    return real(path);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
