/* Times an attempt on rank 0, for its goodput. Any thread may use it. Start it zeroed. */
#pragma once

#include "store/record/goodput.h"

typedef struct stopwatch {
    pthread_mutex_t mutex;
    double training_since; /* on clock_now; 0 while it is starting */
    double inherited_s, saving_s, saving_since, snapshots_s;
    int saving_depth, saves;
} stopwatch_t;

void stopwatch_inherit(stopwatch_t *watch, double training_s);
/* All that came before was part of the start. */
void stopwatch_begin_training(stopwatch_t *watch);
/* Around any time for which a save holds the program up. They may nest. */
void stopwatch_begin_saving(stopwatch_t *watch);
void stopwatch_end_saving(stopwatch_t *watch);
void stopwatch_count_save(stopwatch_t *watch);
/* That much of the saving was for a snapshot. */
void stopwatch_count_snapshot(stopwatch_t *watch, double seconds);

/* With training counted up to `until`, for an attempt that began at `began`. Both are on clock_now.
 */
attempt_times_t stopwatch_read(stopwatch_t *watch, double began, double until);
/* Up to now, with that of the attempts before. */
double stopwatch_training_s(stopwatch_t *watch);
