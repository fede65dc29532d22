/* One run of the starter, from its launch to its outcome. */
#pragma once

#include "starters/starter.h"
#include "ui/output.h"
#include "watchdog/outcome.h"

typedef struct attempt_plan {
    const settings_t *settings;
    const launch_spec_t *spec;
    char **command;
    const starter_t *starter;
    output_t *output;
    int signals;       /* from signals_open */
    double time_limit; /* on clock_now; infinite for none */
    /* Called when the program says where its trial is. */
    void (*on_trial)(void *data, const char *directory);
    void *data;
} attempt_plan_t;

/* Sets *was_stopped if the job was asked to stop, whatever came of that. */
outcome_t attempt_run(const attempt_plan_t *plan, bool *was_stopped);
