/* Preloaded, it shifts the wall clock of the program `script` by as many seconds as the link
 * "clock-shift" holds. Its rank 1 also gets a monotonic clock far from the others', as on another
 * host. Only the coarse clocks change: MPI does not read them, and no deadline is set by them. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now), saved_errno = errno;
    char shift[32] = "";
    if ((clock != CLOCK_REALTIME_COARSE && clock != CLOCK_MONOTONIC_COARSE)
        || strcmp(program_invocation_short_name, "script") != 0)
        return result;
    const char *rank = getenv("PMIX_RANK") ? getenv("PMIX_RANK") : getenv("PMI_RANK");
    if (clock == CLOCK_MONOTONIC_COARSE)
        now->tv_sec += rank && *rank == '1' ? 500000 : 0;
    else if (syscall(SYS_readlinkat, AT_FDCWD, "clock-shift", shift, sizeof shift - 1) > 0)
        now->tv_sec += strtol(shift, NULL, 10);
    errno = saved_errno;
    return result;
}
