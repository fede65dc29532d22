/* A checkpoint's .manifest.json. docs/trial-directory.md says what each member means. */
#pragma once

#include "base/base.h"

typedef struct manifest_file {
    json_t *source;
    char *path; /* relative to the checkpoint */
    int64_t size, crc32c;
    int64_t header_crc32c; /* of a file of the training state; else -1 */
} manifest_file_t;

typedef enum mark_kind {
    MARK_UNKNOWN, /* a later version's, which is spared */
    MARK_INTERIM, /* it goes when a later one is whole. Retention spares all the other kinds */
    MARK_BEFORE_NANS,
    MARK_BEFORE_LOSS,
    MARK_UNREAD,
    MARK_BEFORE_FLAW,
} mark_kind_t;

/* What sets a checkpoint of the trial apart. See marks.h. */
typedef struct mark {
    json_t *source;
    mark_kind_t kind;
    int64_t checkpoint; /* its number; -1 if there is none from before */
    int64_t step;       /* from which a loss has not been finite; or else that one's next_step */
    strings_t names;    /* of the tensors, or of the loss: a set */
} mark_t;

typedef struct manifest {
    json_t *source;
    int64_t next_step, step;
    int64_t since_step;  /* the first after that of the checkpoint before it; -1 if not known */
    int64_t finite_step; /* the latest in which a guarded metric was seen to be good, or -1 */
    int world_size;
    double created;
    double training_s; /* that led up to it, over all attempts */
    LIST_OF(manifest_file_t) files;
    json_t *rows;          /* where the rows and the views ended; see store/rows/rewind.h */
    bool restore_verifies; /* the program that saved it restores before it asks for a directory */
    double save_s;         /* that it took, up to this manifest; 0 if not known */
    bool is_interim, is_for_stop;
    bool is_milestone; /* of --keep-every: retention never deletes it */
    bool is_hooked; /* --on-checkpoint is run for it, or for an earlier one with the same files */
    char *same_as;  /* the first of the checkpoints just before it with the same files, or NULL */
    char *flaw;     /* why its tensors may not be the program's, or NULL */
    strings_t nan_tensors; /* a set */
    LIST_OF(mark_t) marks;
} manifest_t;

extern const schema_t manifest_schema;

static inline bool manifest_file_is_state(const manifest_file_t *file)
{
    return file->header_crc32c >= 0;
}

/* An interim checkpoint takes no score from the one after it. */
static inline int64_t manifest_since_step_of_next(const manifest_t *manifest)
{
    return manifest->is_interim ? manifest->since_step : manifest->step + 1;
}

size_t manifest_count_state_files(const manifest_t *manifest);
double manifest_bytes(const manifest_t *manifest);
/* By their names, sizes and checksums. */
bool manifests_have_same_files(const manifest_t *a, const manifest_t *b);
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
