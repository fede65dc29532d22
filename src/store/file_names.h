/* The names in a trial directory. Those that start with a dot are working files. */
#pragma once

enum {
    TRIAL_FORMAT = 1,
    MOST_RANKS_IN_RECORD = 256
};

#define TRIAL_FILE "trial.json"
#define RANKS_FILE "ranks.json"
#define PARAMS_FILE "params.json"
#define RESULTS_FILE "result.json"
#define SUMMARIES_FILE "summaries.json"
#define OVERVIEW_FILE "overview.json"
#define SUPERSEDED_FILE "superseded.json"
#define CSV_FILE "progress.csv"
#define EVENTS_PREFIX "events.out.tfevents."
#define ERROR_FILE "error.txt"
#define LOGS_DIRECTORY "logs"
#define SCORES_DIRECTORY "scores"             /* see store/checkpoint/given_scores.h */
#define GIT_DIFF_FORMAT "uncommitted_%s.diff" /* the attempt's id */

/* Ray takes every directory that starts so for a checkpoint; no other may. */
#define CHECKPOINT_PREFIX "checkpoint_"
#define DAMAGED_PREFIX "damaged_"
#define DIVERGED_PREFIX "diverged_"
#define REWOUND_PREFIX "rewound_"
#define MANIFEST_FILE ".manifest.json"
#define SCORE_FILE ".score.json"
#define STATE_FILE_FORMAT "state-%05d-of-%05d.safetensors" /* the rank, and how many there are */

#define LOCK_PREFIX ".lock-"
#define OUSTED_PREFIX ".ousted" /* and the name of a lock file that must not be made again */
#define JOINED_FILE ".joined"   /* a rank 0 has taken up the trial that trainrun claimed */
#define REPORTS_PREFIX ".reports-"
#define SURVIVORS_PREFIX ".survivors-"
#define QUEUED_PREFIX ".hold-" /* and a checkpoint's name; see store/checkpoint/hook_queue.h */
#define UNWANTED_PREFIX ".unwanted-" /* the same */
#define HOLDS_DIRECTORY ".holds"     /* see store/checkpoint/holds.h */
#define GIT_CLEAN_FORMAT ".clean-%s" /* in place of an empty diff, until the attempt's end */
#define RESERVE_FILE ".reserve"
#define OWNER_FILE ".trial"        /* beside views that lie outside their trial */
#define PROBE_PREFIX ".probe-"     /* a trial of whether the storage can commit a checkpoint */
#define SCRATCH_PREFIX ".scratch-" /* safe to delete once its writer is gone */
#define TRASH_PREFIX SCRATCH_PREFIX "trash-" /* safe to delete at any time */

/* A sweep's trials are called NAME_INDEX, and lie beside its own directory, NAME.sweep. */
#define SWEEP_SUFFIX ".sweep"
#define SWEEP_FILE "sweep.json"

/* A trial is in EXPERIMENT/NAME_ID, with each name cut to this size. */
enum {
    NAME_BYTES_IN_PATH = 100,
    ID_LENGTH = 8
};
