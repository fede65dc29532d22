/* What a whole span costs, beside one call of clock_gettime. */
#include "timing.h"

#include <stdio.h>
#include <train/profiler.h>

enum {
    SPANS = 500000, /* a recording of them fits the default buffer, and pays for its page faults */
    ROUNDS = 21
};

static double span_ns(train_context_t *ctx)
{
    static const char *const names[] = {"load", "forward", "backward", "optimizer/update"};
    double began = now();
    for (int i = 0; i < SPANS; i++) {
        train_span_begin(ctx, names[i % 4]);
        train_span_end(ctx);
    }
    return (now() - began) / SPANS * 1e9;
}

static double clock_ns(void)
{
    struct timespec reading;
    double began = now();
    for (int i = 0; i < SPANS; i++)
        clock_gettime(CLOCK_MONOTONIC, &reading);
    return (now() - began) / SPANS * 1e9;
}

int main(void)
{
    double off[ROUNDS], on[ROUNDS], clock[ROUNDS];
    train_context_t *ctx = train_get_context();
    for (int round = 0; round < ROUNDS; round++) {
        train_profile_t *profile = NULL;
        clock[round] = clock_ns();
        off[round] = span_ns(ctx);
        train_profiler_start(ctx, NULL, NULL);
        on[round] = span_ns(ctx);
        if (train_profiler_stop(ctx, round ? NULL : &profile)
            || (!round && profile->events != SPANS))
            return 1;
        train_profile_destroy(profile);
    }
    printf("{\"off_ns\": %f, \"on_ns\": %f, \"clock_ns\": %f}\n", median(off, ROUNDS),
           median(on, ROUNDS), median(clock, ROUNDS));
    return train_finalize() != TRAIN_OK;
}
