/* Applies a sweep's rule to a trial's rows, as the writer makes them. */
#pragma once

#include "formats/row.h"
#include "tune/asha.h"

#include <stdatomic.h>

/* Zero all but the rule. */
typedef struct referee {
    asha_t rule;
    int64_t reports, last_step;
    int64_t earlier_reports; /* in attempts before this one */
    atomic_int verdict;      /* a train_stop_reason_t, for any thread to read */
} referee_t;

/* Goes over the rows that the trial has already. Both do nothing without a rule. */
train_status_t referee_catch_up(referee_t *referee, const char *directory, const json_t *record,
                                names_t *names);
void referee_see(referee_t *referee, const row_t *row, const names_t *names);
