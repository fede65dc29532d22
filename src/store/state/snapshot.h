/* Takes a rank's share from the program's memory to its file. The end of the share goes through
 * the staging memory, and what does not fit there is written straight from the tensors. */
#pragma once

#include "store/state/plan.h"
#include "store/state/staging.h"
#include "store/state/state_file.h"

/* Zero the last field. */
typedef struct snapshot {
    const share_t *share;
    char *staged;
    size_t staged_bytes;
    path_t path;
    /* Called between writes, and may end them. */
    train_status_t (*go_on)(void *data);
    void *data;

    state_file_t file;
} snapshot_t;

/* The stages, in order. After the first, the program may change its tensors but for fenced ones,
 * and after the second those too. The last follows in any case, with the status so far. */
train_status_t snapshot_take(snapshot_t *snapshot);
train_status_t snapshot_take_fenced(snapshot_t *snapshot);
train_status_t snapshot_finish(snapshot_t *snapshot, train_status_t status, file_seal_t *seal);
