/* Checkpoints' scores, and deleting those that --keep and --keep-by leave over. */
#pragma once

#include "store/checkpoint/checkpoint.h"

/* The value that a metric had in a checkpoint's step, or else its latest since the checkpoint
 * before. */
typedef struct score {
    double value;  /* NaN if there is none */
    bool is_final; /* its step has closed: a later one has a checkpoint, or the trial has ended */
} score_t;

typedef struct scoring {
    const char *trial_dir, *metric;
    bool trial_has_ended;
    bool stores; /* final scores, beside their manifests. Only for the holder of the trial */
} scoring_t;

/* Sets scores[i] for each of `names`, which come from checkpoint_list. */
train_status_t score_checkpoints(const scoring_t *scoring, const strings_t *names, score_t *scores);

/* For the checkpoint that a run resumes from: the run may do its step again. */
train_status_t score_forget_if_repeated(const char *directory, const manifest_t *manifest);

typedef struct retention {
    int64_t keep;        /* 0 for all */
    const char *keep_by; /* NAME, NAME:min, NAME:max, or NULL for by age */
    int64_t since_step;  /* for the next manifest */
    bool is_guarded, warned;
    bool places_holds;   /* for --on-checkpoint */
    double trainrun_due; /* on clock_now: by then it has taken up the trial, if it ever will */
} retention_t;

train_status_t retention_apply(retention_t *retention, const char *trial_dir, bool trial_has_ended);
