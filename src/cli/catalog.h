/* Finds the trials that a command line means, and opens them. */
#pragma once

#include "api/reader/reader.h"
#include "cli/cli.h"

typedef struct entry {
    train_trial_t *trial;
    json_t *overview; /* NULL if it has none */
} entry_t;

/* Oldest first. */
typedef struct catalog {
    entry_t *entries;
    size_t count, capacity;
    bool had_trouble; /* some trial or target was bad, and that has been said */
} catalog_t;

/* With no target: every trial in the storage, or only the newest. With `only_newest`, each target
 * also stands for just its newest. */
catalog_t catalog_open(const command_line_t *given, bool only_newest);
void catalog_close(catalog_t *catalog);
#define catalog_auto_t AUTO(catalog_close) catalog_t
void entry_close(entry_t *entry);

/* The target, if it is the path of a checkpoint, a safetensors file or a folder of those. Else
 * NULL, and it is to be looked for among trials. */
const char *target_with_tensors(const command_line_t *given);

/* One of "last", "min", "max" or their steps; NULL if the trial lacks the metric. */
json_t *entry_metric(const entry_t *entry, const char *name, const char *key);
/* A column of `ls`, a parameter, or a metric's last value, as a new reference; or NULL. */
json_t *entry_field(const entry_t *entry, const char *key);
/* For --json. */
json_t *entry_to_json(const entry_t *entry);

/* The names of the parameters that are not the same in all, as an array. */
json_t *catalog_differing_params(const catalog_t *catalog);
/* Up to `most` metrics, those that have a best value first, as an array. */
json_t *catalog_leading_metrics(const catalog_t *catalog, size_t most);

/* Sorting trials, and the table of them that `ls` and `compare` print. */

/* Numbers go before text. */
int compare_values(const json_t *a, const json_t *b);

/* keys[i] is for entry i, and is freed. Those with none, or with NaN, come last either way. */
void catalog_sort(catalog_t *catalog, json_t **keys, bool descending);

/* `point` is "last", "min" or "max", and applies to the first of `metrics`. */
void listing_print(const catalog_t *catalog, const json_t *metrics, const char *point);
json_t *listing_to_json(const catalog_t *catalog);

/* Appends them for a person, and returns them for --json. */
json_t *show_checkpoints(train_trial_t *trial, const char *leading_metric, buffer_t *out);
