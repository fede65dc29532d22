/* What is known of a checkpoint before any data is read. */
#pragma once

#include "store/origin/init_names.h"

/* Start it zeroed. */
typedef struct preview {
    manifest_t manifest; /* zeroed for weights that something else wrote */
    inventory_t inventory;
    init_names_t init_names; /* for --init-from */
    uint8_t *restored; /* or NULL. A bit for each of its tensors that some rank has been given */
    saved_error_t unreadable; /* why that is empty, in one with no state. Only a restore minds */
    bool some_are_blind;      /* a rank cannot see it, and would find every file missing */
} preview_t;

/* Collective, and agrees on its outcome. TRAIN_ERR_FORMAT is proof of damage. */
train_status_t preview_load(preview_t *preview, const team_t *team, const char *path,
                            bool has_manifest);
void preview_clear(preview_t *preview);
