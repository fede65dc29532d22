/* What tensors a checkpoint, a folder or a file holds, and where each part of each one lies. */
#pragma once

#include "aggregate/team.h"
#include "formats/tensors/safetensors.h"
#include "store/checkpoint/manifest.h"

typedef struct stored_file {
    size_t path; /* see inventory_text */
    uint64_t data_at, data_bytes;
    uint64_t first_block; /* among the checked blocks of all the files */
    bool is_checked;
} stored_file_t;

/* None is empty, and those of a tensor cover it exactly once, in the order of box_compare. */
typedef struct stored_piece {
    size_t file;
    uint64_t at; /* within that file's data */
    box_t box;
} stored_piece_t;

typedef struct stored_tensor {
    size_t name;         /* see inventory_text */
    size_t foreign;      /* the same, or 0. This and the rest are as in tensor_entry_t */
    train_dtype_t dtype; /* if both are 0, it cannot be read */
    bool is_per_rank, is_resume_only, is_absent;
    box_t whole;
    size_t first_piece, piece_count;
} stored_tensor_t;

/* A zeroed one is empty. All that it points to lies in `packed`, which can be sent to a rank. */
typedef struct inventory {
    buffer_t packed;
    struct inventory_counts {
        size_t files, tensors, odd_replicas, pieces;
        uint64_t blocks;
    } count;
    const stored_file_t *files;
    /* In the order of their names. The odd replicas follow, which only a restore looks at. */
    const stored_tensor_t *tensors;
    const stored_piece_t *pieces;
    const char *text;
    json_t *metadata; /* of the first file, or NULL. It is not among what is sent */
    file_t *held; /* NULL, or one for each file, of which some are open: see inventory_hold_files */
} inventory_t;

/* Reads and checks the headers, but no data, into a zeroed inventory. If `manifest`, which may be
 * NULL, lists a training state, it is that. Otherwise `path` is a safetensors file, an index of
 * such, or a folder of any number of them. TRAIN_ERR_FORMAT names a file that is missing or
 * damaged. */
train_status_t inventory_load(const char *path, const manifest_t *manifest, inventory_t *inventory);
/* Collective: the same for a training state, whose headers the ranks share out. Rank 0 gets it. */
train_status_t inventory_load_together(const team_t *team, const char *directory,
                                       const manifest_t *manifest, inventory_t *inventory);
/* Sets the rest from `packed`, which may be empty. */
void inventory_unpack(inventory_t *inventory);
/* Keeps the files open, so that they can be read after they have been deleted. It takes at most a
 * quarter of the descriptors that the process may have. */
train_status_t inventory_hold_files(inventory_t *inventory);
void inventory_free(inventory_t *inventory);
#define inventory_auto_t AUTO(inventory_free) inventory_t

static inline const char *inventory_text(const inventory_t *inventory, size_t offset)
{
    return inventory->text + offset;
}

static inline const char *inventory_foreign(const inventory_t *inventory,
                                            const stored_tensor_t *tensor)
{
    return tensor->foreign ? inventory->text + tensor->foreign : NULL;
}

typedef struct piece_range {
    const stored_piece_t *first, *end;
} piece_range_t;

/* Those of a tensor that may share elements with a box: just one, if it is that very box. */
piece_range_t inventory_pieces_for(const inventory_t *inventory, const stored_tensor_t *tensor,
                                   const box_t *box);

/* NULL if there is none. */
const stored_tensor_t *inventory_find(const inventory_t *inventory, const char *name);
const stored_tensor_t *inventory_find_odd_replica(const inventory_t *inventory, const char *name);
/* The failure for one that has no dtype. */
train_status_t inventory_refuse_unreadable(const inventory_t *inventory,
                                           const stored_tensor_t *tensor, const char *source);
