/* A checkpoint that is being saved. It holds all that its later stages need, so they need not run
 * in the call that began it. Until the one rename at the end, nothing that a resume reads changes.
 */
#pragma once

#include "store/checkpoint/manifest.h"
#include "store/checkpoint/retention.h"

typedef struct checkpoint_save {
    train_context_t *ctx;
    bool is_open; /* it has been neither committed nor discarded */
    path_t staging_dir, name;
    manifest_t manifest;
    int64_t *checksums;
} checkpoint_save_t;

/* Both are collective, and agree on their outcome. After a failure, it has been discarded. */
train_status_t checkpoint_save_begin(train_context_t *ctx, int64_t next_step,
                                     checkpoint_save_t **save);
train_status_t checkpoint_save_commit(checkpoint_save_t *save, bool ok);

/* Both are local. */
void checkpoint_save_discard(checkpoint_save_t *save);
void checkpoint_save_destroy(checkpoint_save_t *save);
