/* Ways to choose the parameters of a sweep's trials. To add one, fill in a searcher_t in a file of
 * its own, and list it in sweep_file.c. */
#pragma once

#include "tune/space.h"

enum {
    MOST_TRIALS = 100000
};

typedef struct searcher {
    const char *name; /* as "search" gives it in a sweep's file */
    /* It may stop counting above MOST_TRIALS. */
    int64_t (*trial_count)(const space_t *space, int64_t samples);
    json_t *(*suggest)(const space_t *space, int64_t seed, int64_t index);
} searcher_t;

extern const searcher_t random_searcher;
