/* A checkpoint's .manifest.json. docs/trial-directory.md says what each member means. */
#pragma once

#include "base/base.h"

typedef struct manifest_file {
    json_t *source;
    char *path; /* relative to the checkpoint */
    int64_t size, crc32c;
    int64_t header_crc32c; /* of a file of the training state; else -1 */
} manifest_file_t;

typedef struct manifest {
    json_t *source;
    int64_t next_step, step;
    int64_t since_step;  /* the first after that of the checkpoint before it; -1 if not known */
    int64_t finite_step; /* the latest in which a guarded metric was seen finite, or -1 */
    int world_size;
    double created;
    double training_s; /* that led up to it, over all attempts */
    LIST_OF(manifest_file_t) files;
    json_t *rows;          /* where the rows and the views ended; see store/rows/rewind.h */
    bool restore_verifies; /* the program that saved it restores before it asks for a directory */
} manifest_t;

extern const schema_t manifest_schema;

static inline bool manifest_file_is_state(const manifest_file_t *file)
{
    return file->header_crc32c >= 0;
}

size_t manifest_count_state_files(const manifest_t *manifest);
/* For one that does not say, the time of its rows stands in. */
double manifest_training_s(const manifest_t *manifest);

/* Adds a copy of `file`. */
train_status_t manifest_add_file(manifest_t *manifest, const manifest_file_t *file);

/* Adds its format and its checksum. */
train_status_t manifest_store(const char *directory, const manifest_t *manifest);
/* Sets a zeroed one, which must be cleared whatever happens. TRAIN_ERR_FORMAT if the file is
 * missing or has changed. */
train_status_t manifest_load(const char *directory, manifest_t *manifest);
void manifest_clear(manifest_t *manifest);
#define manifest_auto_t AUTO(manifest_clear) manifest_t
