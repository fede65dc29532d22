/* The settings in force. config/table.c says what each means. */
#pragma once

#include "base/base.h"

#define DEFAULT_STORAGE "train_results"
#define DEFAULT_LOCAL_STORAGE "/dev/shm"

/* As many as a wrapper's reports can number. */
enum {
    MOST_RANKS = 1 << 24
};

typedef enum gpu_visibility {
    GPUS_UNSET,
    GPUS_OF_RANK,
    GPUS_OF_TRIAL,
} gpu_visibility_t;

typedef enum binding {
    BIND_UNSET,
    BIND_CORES,
    BIND_NONE,
} binding_t;

/* At most one of these is set. */
typedef struct interval {
    double seconds; /* first, as a setting's field. 0 for never; negative unless a time was given */
    int64_t steps;  /* it falls on their multiples */
    bool is_auto;
} interval_t;

/* Was it given, and as anything but never? */
static inline bool interval_is_set(interval_t interval)
{
    return interval.seconds > 0 || interval.steps || interval.is_auto;
}

static inline bool interval_is_never(interval_t interval)
{
    return interval.seconds == 0;
}

/* Unless its comment says otherwise, one that was not given is NULL, zero or false. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped as the table is */
typedef struct settings {
    json_t *source;
    char *storage, *experiment, *trial, *config;
    strings_t params;
    json_t *metadata;
    json_t *set; /* parameters as text, by name */

    int ranks, cpus_per_rank, gpus_per_rank, spare_hosts, min_ranks;
    char *host, *hostfile, *starter, *mpirun;
    strings_t export, mpi_arg;
    binding_t bind;
    gpu_visibility_t gpu_visibility;
    bool dry_run, check;

    double sample_every; /* it has a default */
    strings_t scan;
    char *show_ranks;
    bool rank_prefix, quiet;

    bool resume, resume_same;
    char *resume_from, *from_checkpoint, *init_from, *keep_by;
    strings_t init_only, init_skip, init_rename;
    char *local_storage;
    interval_t checkpoint_every, snapshot_every, keep_every;
    int64_t checkpoint_memory; /* -1 for no limit */
    int keep, keep_last;
    bool keep_is_default, keep_by_is_default; /* it comes from the program's own options */

    char *profile_steps, *listen;
    bool no_mpi_spans;

    char *sweep;
    int max_concurrent, max_restarts;
    strings_t guard;
    int guard_patience, skip_steps;
    bool no_signal_handlers;
    double time_limit, hang_timeout;
    double grace; /* NaN unless it was given */

    char *on_checkpoint, *on_end, *mlflow;
    double hook_timeout; /* it has a default */

    /* From the files that settings name, which are read only once. */
    json_t *given_params; /* the parameter files' values, as config/param_tree.h has them */
    json_t *monitors;     /* see deepspeed_read_monitor */
    char *warning;        /* lines on what was ignored */
    bool has_own_inputs;  /* the program's options name a file, or give metadata */

    json_t
        *parent; /* what a sweep has made of --from-checkpoint or --init-from, for all its trials */
} settings_t;

/* Each sets zeroed settings, which must be cleared whether or not that fails. */

/* From one layer of them, as config/values.h makes it or settings_to_json gave it. */
train_status_t settings_from_json(settings_t *settings, const json_t *layer);
/* In falling order: the layer `given` (flags, or what trainrun passed), variables, the config file,
 * then `options`. Either may be NULL. */
train_status_t settings_resolve(const json_t *given, const train_options_t *options,
                                bool for_launcher, settings_t *settings);

json_t *settings_to_json(const settings_t *settings);
void settings_clear(settings_t *settings);

/* For settings as JSON text, which is NULL if memory ran out. */
train_status_t settings_check_size(const char *text, size_t most_bytes);

/* Prints, and forgets, what was ignored. */
void settings_warn(settings_t *settings);
/* A rank needs no_signal_handlers before the settings come from rank 0, and so reads its variable.
 * A wrapper sets that. */
#define NO_HANDLERS_VARIABLE "TRAIN_NO_SIGNAL_HANDLERS"
bool variable_forbids_handlers(void);
/* The absolute path of the directory that holds experiments. */
path_t settings_storage(const settings_t *settings);
path_t settings_local_storage(const settings_t *settings);
/* Has trainrun been given any way to start a job again? */
bool settings_allow_restarts(const settings_t *settings);
double settings_grace_s(const settings_t *settings);
/* The same for a job that has spent this long in saves since it was asked to stop. */
double settings_grace_with_saves_s(const settings_t *settings, double saving_s);
/* When to start stopping, given the time that is left: the grace period before its end. */
double settings_stop_after(const settings_t *settings, double left_s);
/* An object with a list for each of init_only, init_skip and init_rename that was given. */
json_t *settings_init_rules(const settings_t *settings);
/* Are those the same as `rules`, where NULL stands for none? */
bool settings_have_init_rules(const settings_t *settings, const json_t *rules);
/* Every parameter that was given, with the likeliest type for those that came as text. */
json_t *settings_given_params(const settings_t *settings);

/* The monitor sections of a DeepSpeed config file. */
bool deepspeed_is_monitor(const char *key);

/* Sets monitors[key] to the section's absolute directory, or to false if it is not enabled.
 * Adds ", key.name" to `ignored` for each member that means nothing here. */
train_status_t deepspeed_read_monitor(json_t *monitors, const char *key, json_t *section,
                                      const char *origin, buffer_t *ignored);

/* Where a section sends its files: `fallback` if it is absent, and NULL if it is not enabled. */
const char *deepspeed_tensorboard_directory(const json_t *monitors, const char *fallback);
const char *deepspeed_csv_directory(const json_t *monitors);
