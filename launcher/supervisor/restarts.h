/* Whether a trial gets another attempt, how soon, and on which hosts. It only decides. */
#pragma once

#include "watchdog/outcome.h"

typedef struct restarts {
    int most;                      /* --max-restarts; the rest starts as zeros */
    int used;                      /* only plain restarts count */
    int attempts_without_progress; /* in a row */
    path_t last_blamed;            /* the host of the attempt before, or empty */
    bool is_host_lost;             /* that one, which is still among the job's */
    int waits_for_host;
} restarts_t;

/* What bears on a restart, besides the outcome. */
typedef struct attempt_end {
    bool was_stopped, has_lost_trial;
    bool had_snapshots;
    double time_left_s;
} attempt_end_t;

typedef enum remedy {
    REMEDY_NONE,
    REMEDY_RESTART, /* if any are left */
    /* These two ask for a spare in place of `last_blamed`, and with none are plain restarts. The
     * job may also go on without a lost one. */
    REMEDY_REPLACE_LOST_HOST,
    REMEDY_REPLACE_FAILING_HOST,
    REMEDY_AWAIT_LOST_HOST, /* the ranks could not be started, since it has not come back */
    REMEDY_DO_WITHOUT_SNAPSHOTS,
} remedy_t;

/* Call it once for each attempt. */
remedy_t restarts_judge(restarts_t *restarts, const outcome_t *outcome, attempt_end_t end);
/* The lost host is no longer one of the job's. */
void restarts_forget_host(restarts_t *restarts);

bool restarts_are_left(const restarts_t *restarts);

/* Both give the seconds to wait before the next attempt. The first uses one up. The second gives a
 * negative time once the host has had long enough. */
double restarts_use(restarts_t *restarts, bool made_progress);
double restarts_await_host(restarts_t *restarts);
