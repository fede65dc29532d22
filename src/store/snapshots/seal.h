/* What says that a rank's file of a snapshot is complete. It is removed before the file changes,
 * and written after. Nothing else marks a snapshot as whole: it is so if every rank's part has a
 * seal.
 */
#pragma once

#include "base/base.h"

typedef struct snapshot_seal {
    json_t *source;
    char *attempt;
    int64_t serial, next_step; /* the first counts the attempt's snapshots */
    int rank, ranks;
    int64_t tally;                       /* of the replicas that were compared late */
    int64_t size, crc32c, header_crc32c; /* of the file */
    strings_t nan_tensors;

    /* Only rank 0's has these. */
    json_t *manifest;    /* without its files */
    json_t *carried;     /* see trial_files_mark */
    strings_t unread;    /* for the trial's next checkpoint: see publication_t */
    int64_t next_number; /* the rows may name any checkpoint below that */
} snapshot_seal_t;

extern const schema_t snapshot_seal_schema;

void snapshot_seal_clear(snapshot_seal_t *seal);

/* As text with a checksum; and back, into a zeroed one. TRAIN_ERR_FORMAT if that does not match. */
train_status_t snapshot_seal_format(const snapshot_seal_t *seal, buffer_t *text);
train_status_t snapshot_seal_parse(snapshot_seal_t *seal, const char *text, size_t size);

path_t snapshot_seal_path(const char *slot_directory, int rank);
train_status_t snapshot_seal_load(snapshot_seal_t *seal, const char *path);

/* One that lies on this host. */
typedef struct held_seal {
    snapshot_seal_t seal;
    bool is_copy; /* for another host */
    int slot;
} held_seal_t;

typedef LIST_OF(held_seal_t) held_seals_t;

/* Those of a trial's directory, shared out among `parts` readers. Damaged ones are left out. */
train_status_t held_seals_load(held_seals_t *seals, const char *directory, int part, int parts);
void held_seals_free(held_seals_t *seals);
