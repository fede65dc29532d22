/* A rank's view of its own pace, and the windows in which a monitor watches it. */
#pragma once

#include "rank/shared_status.h"
#include "remote/message_queue.h"

enum {
    MOST_WINDOWS = 8
};

typedef struct step_sighting {
    int64_t step;
    double time;
} step_sighting_t;

/* Zero all but the first two fields. For one thread at a time, except for the atomics. */
typedef struct status_watch {
    shared_status_t *shared;
    const _Atomic double *gpu_percent; /* the latest reading, or NaN */

    _Atomic double step_time_s; /* 0 until it is known */
    _Atomic double advanced_at;
    uint64_t progress;
    step_sighting_t latest, older, oldest;

    struct window *windows[MOST_WINDOWS];
    int window_count;
} status_watch_t;

/* A REPLY_STATUS follows at the end of the window. */
void status_watch_begin(status_watch_t *watch, uint32_t id, double duration_s);
/* Call it several times a second. With `ending`, the windows end now. */
void status_watch_run(status_watch_t *watch, message_queue_t *queue, bool ending);
