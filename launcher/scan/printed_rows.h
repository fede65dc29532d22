/* Writes the numbers that ranks have printed as the trial's rows, as rank 0 does for a program that
 * uses the library. For one attempt. */
#pragma once

#include "aggregate/frames.h"
#include "store/record/trial.h"

typedef struct printed_value {
    int64_t step, own_step; /* as in a segment_head_t */
    const name_t *name;
    int rank;
    double value, time; /* the second is on clock_now */
} printed_value_t;

typedef struct printed_rows printed_rows_t;

/* The attempt must have begun in the trial's record. All four must outlive the rows. */
printed_rows_t *printed_rows_create(trial_t *trial, const settings_t *settings,
                                    const launch_spec_t *spec, names_t *names);
void printed_rows_add(printed_rows_t *rows, printed_value_t value);
/* Writes those for which the other ranks have had time. */
void printed_rows_tend(printed_rows_t *rows);

bool printed_rows_have_begun(const printed_rows_t *rows);
/* TRIAL_STOPPED if the sweep finds them poor, TRIAL_FAILED if a guard has tripped, and else
 * TRIAL_UNKNOWN. */
trial_status_t printed_rows_verdict(const printed_rows_t *rows);

/* Writes the rest, and frees it. TRIAL_UNKNOWN leaves it to the caller to record the end. */
void printed_rows_finish(printed_rows_t *rows, trial_status_t status);
