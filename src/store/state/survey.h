/* The first half of making an inventory: choosing the files, and reading their headers. */
#pragma once

#include "store/state/inventory.h"

typedef struct found_entry {
    tensor_entry_t entry;
    size_t file;
} found_entry_t;

typedef struct survey {
    LIST_OF(stored_file_t) files;
    strings_t paths; /* of those */
    LIST_OF(found_entry_t) entries;
    strings_t names; /* of those, */
    buffer_t packed; /* or else what the ranks have sent, which has the names in it */
    uint64_t blocks;
    json_t *metadata; /* of the first file, or NULL */
} survey_t;

/* Into a zeroed one, which must be freed whatever happens. The rest is as for inventory_load. */
train_status_t survey_make(const char *path, const manifest_t *manifest, survey_t *survey);
/* Collective, for a training state: each rank reads a share of the headers, and rank 0 gets all. */
train_status_t survey_make_together(const team_t *team, const char *directory,
                                    const manifest_t *manifest, survey_t *survey);
void survey_free(survey_t *survey);

/* For an error about a gap: the first file that torch's numbering skips, or else "a shard". */
path_t survey_missing_shard(const survey_t *survey);
