/* Fills boxes of tensors from the pieces that were stored, whatever boxes those were. */
#pragma once

#include "store/state/inventory.h"
#include "store/state/tensor_memory.h"

typedef struct file_range {
    size_t first, end; /* among the inventory's */
} file_range_t;

static inline bool file_range_has(file_range_t range, size_t file)
{
    return file >= range.first && file < range.end;
}

typedef struct wanted_box {
    const stored_tensor_t *tensor;
    box_t box;           /* within it */
    train_dtype_t dtype; /* the tensor's own, or one that it converts to */
    tensor_memory_t memory;
    bool *overflows;    /* or NULL. Set if the conversion makes a value infinite */
    bool is_shared_out; /* other ranks read the rest of it: see relay.h */
    file_range_t own_files;
} wanted_box_t;

/* Reads each file once, from front to back, and only the blocks that hold something wanted.
 * `verified` and the errors are those of block_reader.h. */
train_status_t tensors_read(const inventory_t *inventory, const wanted_box_t *wanted, size_t count,
                            uint8_t *verified);
