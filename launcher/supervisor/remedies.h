/* Does what restarts.h has decided, to the job's hosts and settings, and says so. */
#pragma once

#include "starters/starter.h"
#include "supervisor/restarts.h"

typedef struct remedies {
    const settings_t *settings;
    launch_spec_t *spec;
    starter_t *starter;
    restarts_t *restarts;
    void (*rescue_snapshots)(void *data); /* from the hosts as they then are */
    void *data;
} remedies_t;

/* Gives the seconds to wait before the next attempt, or a negative time if there is none. It may
 * change the outcome's exit status. */
double remedy_apply(const remedies_t *remedies, remedy_t remedy, outcome_t *outcome,
                    bool made_progress);

/* For a job that has ended: takes a host that is still lost off the list. */
void remedy_leave_lost_host(const remedies_t *remedies, const failure_t *failure);
