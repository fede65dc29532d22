/* Where a trial's time went. docs/trial-directory.md says what each member means. */
#pragma once

#include "base/base.h"

/* Of one attempt, in seconds. */
typedef struct attempt_times {
    json_t *source;
    double starting, training, saving;
    double inherited; /* the training that led up to its checkpoint */
    double snapshots; /* the part of `saving` that went on those */
    int saves;
} attempt_times_t;

typedef struct goodput {
    json_t *source;
    double training, starting, saving, lost, down;
} goodput_t;

extern const schema_t attempt_times_schema, goodput_schema;

struct trial_record;

/* From the attempts. It stays NULL while none has times. */
train_status_t goodput_update(struct trial_record *record);
/* For a record that has it, as a line: "92% of 3m07s was training; starting 3.1s, saving 1.2s, lost
 * 4.0s, down 2.0s; 2 of 3 restarts from snapshots". */
path_t goodput_describe(const struct trial_record *record);

/* What an interval between checkpoints is chosen from. */
typedef struct experience {
    double running_s, saving_s;
    int saves, failures;
} experience_t;

/* Of all attempts but the latest. */
experience_t experience_of(const struct trial_record *record);
/* Young and Daly's: it loses least, between saving and doing steps again. */
double experience_checkpoint_interval_s(experience_t experience);

#define LEAST_CHECKPOINT_INTERVAL_S 1.0

static inline double seconds_rounded(double seconds)
{
    return round(fmax(seconds, 0) * 1000) / 1000;
}
