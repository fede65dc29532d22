/* Ways to choose the parameters of a sweep's trials. To add one, fill in a searcher_t in a file of
 * its own, and list it in sweep_file.c. */
#pragma once

#include "tune/models/study.h"
#include "tune/space.h"

enum {
    MOST_TRIALS = 100000
};

typedef struct searcher {
    const char *name; /* as "search" gives it in a sweep's file */
    /* It has one of these two. The first gives an array of `count` points, each an array with a
     * value for each domain. The second learns from the trials so far, and sets a point. */
    json_t *(*draw)(const space_t *space, int64_t seed, int64_t count, bool may_repeat);
    propose_f propose;
} searcher_t;

extern const searcher_t random_searcher, tpe_searcher, auto_searcher;

/* The combinations of the grids. It may stop counting above MOST_TRIALS. */
int64_t space_grid_size(const space_t *space);
