/* Preloaded, it puts the monotonic clock forward by as many seconds as the file "clock-skip" has
 * bytes. Only libtrain and trainrun see that, since MPI and the kernel keep deadlines by it too. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now), saved_errno = errno;
    struct stat skip;
    Dl_info caller;
    if (clock == CLOCK_MONOTONIC && stat("clock-skip", &skip) == 0
        && dladdr(__builtin_return_address(0), &caller) && caller.dli_fname
        && (strstr(caller.dli_fname, "/libtrain.so") || strstr(caller.dli_fname, "/trainrun")))
        now->tv_sec += skip.st_size;
    errno = saved_errno;
    return result;
}
