/* Takes a rank's share from the program's memory to its file. The end of the share goes through
 * the staging memory, and what does not fit there is written straight from the tensors. */
#pragma once

#include "store/state/planning/share.h"
#include "store/state/state_file.h"

/* Set the first group of fields, and zero the rest. */
typedef struct capture {
    share_t *share;
    char *staged;
    size_t staging_bytes;
    bool heeds_fences; /* late boxes are left for capture_copy_late */
    bool compares;     /* replicas are summed as they are copied */
    path_t path;
    /* Called between writes, and may end them. */
    train_status_t (*go_on)(void *data);
    /* Called before the first write, and when the storage has proved to be full. */
    void (*make_room)(void *data, bool is_full);
    void *data;

    uint64_t tally;     /* of the latest copy: see replica_tally */
    buffer_t nan_names; /* of the tensors that have NaNs, each with its terminator */
    size_t next_piece;  /* that may have the first of them */
    state_file_t file;
} capture_t;

/* The stages, in order. The first leaves no trace, so the share may change and it may be repeated.
 * After the second, the program may change its tensors but for late ones, and after the third those
 * too. The last follows in any case, with the status so far. */
train_status_t capture_copy_early(capture_t *capture);
train_status_t capture_write_unstaged(capture_t *capture);
train_status_t capture_copy_late(capture_t *capture);
train_status_t capture_finish(capture_t *capture, train_status_t status, file_seal_t *seal);

/* In place of the last, for a share that is staged whole, right behind room for its header. That
 * memory is then the file. */
train_status_t capture_finish_in_place(capture_t *capture, file_seal_t *seal);

/* Does the staging memory hold all of the share? */
bool capture_is_staged_whole(const capture_t *capture);
/* For such a one whose late replicas have proved to differ: what is left to save the same state
 * from. That is those boxes, where the program has them, and the copies of all other pieces. The
 * names belong to the share. */
train_status_t capture_list_remains(const capture_t *capture, tensor_list_t *remains);
