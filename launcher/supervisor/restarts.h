/* Whether a trial gets another attempt, how soon, and on which hosts. It only decides. */
#pragma once

#include "watchdog/outcome.h"

typedef struct restarts {
    int most;                        /* --max-restarts; the rest starts as zeros */
    int used;                        /* one on a spare host does not count */
    int attempts_without_checkpoint; /* in a row */
    path_t last_blamed;              /* the host of the attempt before, or empty */
} restarts_t;

/* What bears on a restart, besides the outcome. */
typedef struct attempt_end {
    bool was_stopped, has_lost_trial;
    double time_left_s;
} attempt_end_t;

typedef enum remedy {
    REMEDY_NONE,
    REMEDY_RESTART, /* if any are left */
    /* These two ask for a spare in place of `last_blamed`, and with none are plain restarts. */
    REMEDY_REPLACE_LOST_HOST,
    REMEDY_REPLACE_FAILING_HOST,
} remedy_t;

/* Call it once for each attempt. */
remedy_t restarts_judge(restarts_t *restarts, const outcome_t *outcome, attempt_end_t end);

bool restarts_are_left(const restarts_t *restarts);

/* Uses one up, and gives the seconds to wait before it. */
double restarts_use(restarts_t *restarts, bool saved_checkpoint);
