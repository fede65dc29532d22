/* One rank's file of a snapshot, mapped. It is used again and again, since new pages cost many
 * times as much as the copy. For one thread at a time. */
#pragma once

#include "store/snapshots/place.h"

/* Set the first group of fields, and zero the rest. */
typedef struct slot {
    snapshot_place_t *place;
    bool is_copy;
    int index, rank, ranks;

    file_t file;
    char *memory; /* or NULL */
    size_t size;
} slot_t;

/* What its file has now, which an earlier attempt may have made. */
uint64_t slot_stored_bytes(const slot_t *slot);
/* Is it mapped at this size, and is its file still there? */
bool slot_is_ready(const slot_t *slot, size_t size);
/* Makes it so, with every page in hand, so that no store can fault. At the same size, it keeps its
 * contents. TRAIN_ERR_MEMORY if the local storage is full. */
train_status_t slot_map(slot_t *slot, size_t size);
void slot_unmap(slot_t *slot);

void slot_unseal(const slot_t *slot);
train_status_t slot_seal(const slot_t *slot, const buffer_t *seal);
