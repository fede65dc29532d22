/* trial.json. docs/trial-directory.md says what each member means. */
#pragma once

#include "data_order/skips.h"
#include "platform/process.h"
#include "store/record/failure.h"
#include "store/record/goodput.h"

typedef enum trial_status {
    TRIAL_UNKNOWN, /* a later version's; or, as an argument, no change */
    TRIAL_RUNNING,
    TRIAL_FINISHED,
    TRIAL_STOPPED,
    TRIAL_PREEMPTED,
    TRIAL_FAILED,
    TRIAL_DEAD, /* it was running when its job vanished */
} trial_status_t;

const char *trial_status_name(trial_status_t status);
/* The status of a trial that ends well after being told of this train_stop_reason_t. */
trial_status_t trial_status_after(int stop_reason);

static inline bool trial_status_is_success(trial_status_t status)
{
    return status == TRIAL_FINISHED || status == TRIAL_STOPPED;
}

typedef struct attempt_record {
    json_t *source;
    char *id, *checkpoint, *working_dir;
    char *snapshot; /* that it started from: straight from memory, or by way of `checkpoint` */
    double started, ended;
    trial_status_t status;
    int world_size;
    int64_t first_step; /* -1 if it never got as far as writing */
    failure_t *failure;
    attempt_times_t *times; /* NULL if it never got as far as writing */
    strings_t command;
    json_t *params, *settings; /* for the second, see config/recorded.h */
    json_t *unread_params;     /* by it or an earlier one, so far: see param_tree_unread */
    char *build_id, *git_commit, *program_crc32c;
    char *git_diff;      /* the name of a file in the trial */
    bool git_clean;      /* with neither, nobody has looked */
    bool took_no_step;   /* so far. Its parameters are then not the trial's */
    bool has_own_inputs; /* see settings_t */
} attempt_record_t;

typedef struct versions {
    json_t *source;
    char *libtrain, *mpi;
} versions_t;

/* Each is an absolute path, "." for the trial's directory, or NULL for no such view. */
typedef struct view_places {
    json_t *source;
    char *tensorboard, *csv_monitor;
} view_places_t;

/* The checkpoint of another trial, or the weights, that a trial starts from. */
typedef struct parent {
    json_t *source;
    char *checkpoint;
    char *id, *name;   /* of its trial, if that is known */
    int64_t next_step; /* -1 for weights that something else wrote */
    bool is_newest;    /* that was asked for, so an earlier one may stand in if it is damaged */
    json_t *settings;  /* the parameters that it hands down, as config/recorded.h has them */
    skips_t skips;     /* that it hands down */
    json_t *rules;     /* for --init-from, as settings_init_rules gives them; or NULL */
} parent_t;

typedef struct trial_record {
    json_t *source;
    int format, world_size;
    char *id, *name, *experiment;
    trial_status_t status;
    double created, updated, ended;
    failure_t *failure;
    int64_t dropped, total_steps, failed_checkpoints;
    int64_t protected_checkpoints; /* retention spares those with a lower number */
    json_t *metadata, *given_params, *ranks, *metrics;
    LIST_OF(attempt_record_t) attempts;
    strings_t command;
    char *working_dir, *git_commit, *listen;
    char *job_id, *array_index, *slurm_job_id; /* the scheduler's */
    char *lock_id;                             /* of the job that began the latest attempt */
    char *from_checkpoint, *init_from;         /* as they were named */
    parent_t *parent;                          /* what that came to */
    int64_t first_step, next_step; /* those that train_step has gone through; -1 if not known */
    skips_t skips;
    char *snapshots_in; /* the local storage, for as long as its hosts may have snapshots there */
    goodput_t *goodput;
    versions_t *versions;
    view_places_t *views;
    bool views_complete;
} trial_record_t;

extern const schema_t record_schema, attempt_schema, versions_schema, view_places_schema,
    parent_schema;

/* Replaces *record, which must be zeroed or loaded. Refuses a format that it does not know. */
train_status_t record_load(const char *directory, trial_record_t *record);
void record_clear(trial_record_t *record);
#define record_auto_t AUTO(record_clear) trial_record_t

/* Reads params.json. Both this and record_load hide the secrets that an earlier release stored. */
train_status_t record_load_params(const char *directory, json_t **params);

/* The path of the checkpoint or weights that it starts from, or NULL. */
const char *record_parent_checkpoint(const trial_record_t *record);
/* The step that it began in: 0, unless it goes on from another trial. */
int64_t record_origin_step(const trial_record_t *record);
/* Was it given that parameter, and has no rank ever read it? */
bool record_is_unread(const trial_record_t *record, const char *name);
/* Appends the names of those among `params`, as "a, b". */
void record_list_unread(const trial_record_t *record, const json_t *params, buffer_t *out);

/* NULL if there is none. */
attempt_record_t *record_last_attempt(const trial_record_t *record);

/* How many ranks the attempt had that wrote this step. */
int record_world_size_at(const trial_record_t *record, int64_t step);
/* The status as it is stored, even if that is a later version's. */
const char *record_status_name(const trial_record_t *record);

typedef struct metric_description {
    bool is_given;
    const char *unit, *description;
    train_direction_t direction;
} metric_description_t;

/* `record` may be NULL. The texts are never NULL. */
metric_description_t record_describe_metric(const trial_record_t *record, const char *name);
/* As a member of the record's `metrics`. Either text may be NULL. */
json_t *metric_description_to_json(const char *unit, train_direction_t direction,
                                   const char *description);
