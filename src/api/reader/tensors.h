/* The inside of the public reader of tensors, which the tools may look at. */
#pragma once

#include "store/state/tensor_reader.h"

#include <train/reader.h>

struct train_tensors {
    path_t source; /* absolute; for a trial, its newest checkpoint */
    bool is_checkpoint;
    manifest_t manifest; /* of a checkpoint; else zeroed */
    /* Files that a program wrote itself have only the manifest's checksum, of each as a whole. */
    bool needs_verifying;
    inventory_t inventory;
    train_tensor_info_t *infos; /* in the inventory's order */
    json_t *params;             /* or NULL */
    char *params_text;
};

static inline void tensors_release(train_tensors_t **tensors)
{
    train_tensors_close(*tensors);
}
#define tensors_auto_t AUTO(tensors_release) train_tensors_t

/* Whole or damaged. */
bool path_is_checkpoint(const char *path);

/* Fails if there is none of that name, or if not even its bytes can be read. */
train_status_t tensors_find_readable(const train_tensors_t *tensors, const char *name,
                                     const stored_tensor_t **stored);
train_status_t tensors_read_boxes(train_tensors_t *tensors, const wanted_box_t *wanted,
                                  size_t count);
