/* Finds the trials that a command line means, and opens them. */
#pragma once

#include "api/reader/reader.h"
#include "cli/cli.h"
#include "store/choice/address.h"
#include "store/record/sweep_member.h"

enum {
    SHORTEST_ID_PREFIX = 4
};

typedef struct entry {
    train_trial_t *trial;
    json_t *overview;    /* NULL if it has none */
    json_t *annotations; /* NULL if it has none, and with DETAIL_WHOLE */
} entry_t;

/* How much of a trial is read. Building what is not needed would take most of a listing's time. */
typedef enum detail {
    DETAIL_WHOLE,
    DETAIL_JSON,  /* and the annotations */
    DETAIL_TABLE, /* a table's columns; of the metrics, the last values of the program's own */
} detail_t;

/* Memory that a thread uses again for each trial. Start it zeroed. */
typedef struct scratch {
    buffer_t file, trimmed;
} scratch_t;

/* If only the annotations are damaged it fails, but leaves the entry open. */
train_status_t entry_open(entry_t *entry, const char *path, detail_t detail, scratch_t *scratch);
void entry_close(entry_t *entry);

/* Oldest first. */
typedef struct catalog {
    entry_t *entries;
    size_t count, capacity;
    strings_t unstarted; /* the directories of those that were killed before their first record */
    bool had_trouble;    /* some trial or target was bad, and that has been said */
} catalog_t;

/* With no target: every trial in the storage, or only the newest. With `only_newest`, each target
 * also stands for just its newest. */
catalog_t catalog_open(const command_line_t *given, bool only_newest);
/* All that the targets stand for, in less detail. */
catalog_t catalog_list(const command_line_t *given, detail_t detail);
/* As catalog_open, for one word of the command line, or for none if `target` is NULL. */
catalog_t catalog_open_target(const command_line_t *given, const char *target, bool only_newest);
void catalog_close(catalog_t *catalog);
#define catalog_auto_t AUTO(catalog_close) catalog_t

/* Where trials are looked for, as an absolute path. It exits if that is a URL. */
path_t catalog_storage(const command_line_t *given);
/* The one that a trial lies in. If it has left its experiment's directory, catalog_storage. */
path_t storage_of(const command_line_t *given, const char *directory, const trial_record_t *record);
/* An array of the paths of the trials that `target` may mean, or of all if that is NULL. */
json_t *storage_find_trials(const char *storage, const char *target);
/* Does the last part of a path end as a trial's does, in _ID? */
bool is_named_like_trial(const char *path);

/* The two ways to read a target: as the path of a trial or of a folder with trials below it, and as
 * a word that the paths in the storage may hold. Copies are among them, and none is no trouble. */
catalog_t catalog_open_below(const char *path);
catalog_t catalog_open_named(const command_line_t *given, const char *word);

/* For a command that takes a checkpoint. Gives `source` a path if the target is one, by its path
 * or as TRIAL@..., or is a safetensors file or a folder of those. Else it opens the one trial that
 * the target means, which for a sweep is the winner. False if there is neither, and that has been
 * said. */
bool catalog_open_tensors(const command_line_t *given, checkpoint_address_t *source,
                          catalog_t *catalog);

/* For a command that changes a checkpoint, and so takes no guess: `target` must be TRIAL@... or the
 * path of a trial's checkpoint. It gives the exit status, having said why if that is not 0. */
int catalog_find_checkpoint(const command_line_t *given, const char *target, path_t *path);
/* Has it one of those two forms? */
bool target_is_checkpoint(const char *target);

/* Was it found because `target`, which may be NULL, is the name or the path of its sweep? */
bool entry_is_meant_as_sweep(const entry_t *entry, const char *target);
/* One of "last", "min", "max" or their steps; NULL if the trial lacks the metric. */
json_t *entry_metric(const entry_t *entry, const char *name, const char *key);
/* A column of `ls`, a parameter, or a metric's last value, as a new reference; or NULL. */
json_t *entry_field(const entry_t *entry, const char *key);
/* A table shows a parameter with this before it, where no cut takes it, if the program has never
 * read it. */
#define UNREAD_MARK "*"
#define UNREAD_LEGEND "a value with " UNREAD_MARK " was given, but the program has not read it"
/* The names of those, as an array. */
json_t *trial_unread_params(const train_trial_t *trial);
/* Appends error.txt, with its secrets hidden. */
train_status_t trial_append_error(const train_trial_t *trial, size_t most_bytes, buffer_t *out);
/* The array of "tags" or of "notes", or NULL. */
json_t *entry_annotations(const entry_t *entry, const char *key);
/* For --json. The second adds the tags and notes. */
json_t *entry_to_json(const entry_t *entry);
json_t *entry_to_annotated_json(const entry_t *entry);

/* The names of the parameters that are not the same in all, as an array. */
json_t *catalog_differing_params(const catalog_t *catalog);
/* Up to `most` metrics, those that have a best value first, as an array. */
json_t *catalog_leading_metrics(const catalog_t *catalog, size_t most);

/* Sorting trials, and the table of them that `ls` and `compare` print. */

/* Numbers go before text. */
int compare_values(const json_t *a, const json_t *b);

/* keys[i] is for entry i, and is freed. Those with none, or with NaN, come last either way. */
void catalog_sort(catalog_t *catalog, json_t **keys, bool descending);

typedef struct listing {
    const json_t *metrics;
    size_t needed_metrics; /* how many of them stay however narrow the terminal is */
    const char *point;     /* "last", "min" or "max", for the first of them */
    const char *sort_key;  /* its column stays too; it may be NULL */
    bool is_wide;          /* every column, whole */
} listing_t;

void listing_print(const catalog_t *catalog, const listing_t *listing);
json_t *listing_to_json(const catalog_t *catalog);

/* Each goes on from a heading, and ends its line. */
void tags_append(buffer_t *out, const json_t *annotations);
void notes_append(buffer_t *out, const json_t *annotations);

/* Each appends them for a person, and returns them for --json. */
json_t *show_texts(const train_trial_t *trial, buffer_t *out);
json_t *show_checkpoints(train_trial_t *trial, buffer_t *out);
