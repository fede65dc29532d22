/* Checkpoints' scores, by which --keep-by ranks them. */
#pragma once

#include "store/checkpoint/checkpoint.h"

/* The value that a metric had in a checkpoint's step, or else its latest since the checkpoint
 * before. But once one of a trial's checkpoints has been given a score of that name from outside,
 * only those count. */
typedef struct score {
    double value;  /* NaN if there is none */
    bool is_final; /* its step has closed: a later one has a checkpoint, or the trial has ended */
    bool has_later_row;   /* if it is not final: it is as good as that */
    bool was_interrupted; /* its job died in that step, before it logged one. It is never final */
    bool is_awaited;      /* it has yet to be given one from outside */
} score_t;

typedef struct scoring {
    const char *trial_dir, *metric;
    bool trial_has_ended;
    bool stores; /* final scores, beside their manifests. Only for the holder of the trial */
} scoring_t;

/* Sets scores[i] for each of `names`, which come from checkpoint_list. */
train_status_t score_checkpoints(const scoring_t *scoring, const strings_t *names, score_t *scores);

/* These are for the checkpoint that a run resumes from, before the rows are rewound. */

/* The run may do its step again. */
train_status_t score_forget_if_repeated(const char *directory, const manifest_t *manifest);
/* After an attempt that did not end well: if that never got past the checkpoint's step, nor logged
 * the metric in it, the score that it was working out is lost. */
train_status_t score_note_if_interrupted(const char *directory, const manifest_t *manifest,
                                         const char *metric);
