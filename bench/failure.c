/* Rank 1 ends in the way that the argument names, while the others sit in a barrier. */
#include "timing.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    train_context_t *ctx = train_get_context();
    if (!ctx || argc < 2)
        return 2;
    train_barrier(ctx);
    if (train_get_world_rank(ctx) == 1) {
        /* Simulated hosts have monotonic clocks of their own. */
        printf("{\"failed_at\": %f}\n", seconds_on(CLOCK_REALTIME));
        fflush(stdout);
        if (strcmp(argv[1], "crash") == 0)
            raise(SIGSEGV);
        if (strcmp(argv[1], "abort") == 0)
            abort();
        if (strcmp(argv[1], "kill") == 0)
            raise(SIGKILL);
        if (strcmp(argv[1], "vanish") == 0)
            _exit(0);
        return 3;
    }
    return train_barrier(ctx) != TRAIN_OK;
}
