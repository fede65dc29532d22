/* A sweep's file, and the trials that it stands for. */
#pragma once

#include "tune/pruner.h"
#include "tune/searcher.h"

typedef struct sweep_file {
    json_t *source; /* as it was written */
    json_t *own;    /* the same in our own keys. All else borrows from it */
    space_t space;
    int64_t point_count, seed;
    json_t *repeats;  /* an array of objects of parameters. Each point runs once with each */
    bool scores_best; /* not the last value */
    bool is_of_wandb;
    bool has_seed;
    const char *metric, *mode; /* both NULL, or neither */
    const searcher_t *searcher;
    const pruner_t *pruner; /* NULL for none */
} sweep_file_t;

/* An error gives the line and column. Free it whether or not this fails. What is ignored adds a
 * line to `notes`. */
train_status_t sweep_file_load(const char *path, sweep_file_t *file, buffer_t *notes);
void sweep_file_free(sweep_file_t *file);

/* Parameters are in the order of their names. This puts them in the order in which `original`, a
 * file equal to this one, lists them. */
train_status_t sweep_file_reorder(sweep_file_t *file, const json_t *original);

/* Are two files as written the same, but for how many trials they ask for? */
bool sweep_files_match(json_t *one, json_t *other);

/* wandb.c: a sweep file of Weights & Biases. The second sets *own, and may set *most_trials. */
bool wandb_is_meant(const json_t *source);
train_status_t wandb_translate(const char *path, json_t *source, json_t **own, int64_t *most_trials,
                               buffer_t *notes);

/* For checking a section of the file `path`; NULL stands for its top. `known` has a space on both
 * sides of each key. */
#define SWEEP_REFUSE(section, key, ...) \
    json_fail_at(FAIL(TRAIN_ERR_SETTING, __VA_ARGS__), path, section, key)
train_status_t sweep_check_keys(const char *path, json_t *object, const char *section,
                                const char *known);
train_status_t sweep_check_count(const char *path, const json_t *object, const char *section,
                                 const char *key);
