/* The memory that holds a rank's share while it is written. It is kept between saves, since new
 * pages cost several times as much as the copy. */
#pragma once

#include "base/base.h"

/* Start it zeroed. */
typedef struct staging {
    char *memory;
    size_t size;
    bool yields; /* while it is idle, the kernel may take it back rather than kill the job */
    worker_t toucher;
} staging_t;

/* Afterwards it has just that size, or none if this fails. Its contents are not kept. */
train_status_t staging_resize(staging_t *staging, size_t size);
/* Its contents are not needed until it is next written to. */
void staging_set_idle(staging_t *staging);
/* Has its pages touched in the background, until it is next resized. */
void staging_warm(staging_t *staging);
