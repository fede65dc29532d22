/* Getting the most out of the snapshots that a job has left, for a restart or for the job's end.
 *
 * If every rank finds its own part sound, the run starts straight from memory. In every other case,
 * such as a lost host, a damaged part or another number of ranks, the hosts first write the
 * snapshot to the storage between them. It is then a checkpoint like any other. */
#pragma once

#include "aggregate/team.h"
#include "store/checkpoint/manifest.h"
#include "store/snapshots/generations.h"

typedef struct recovery {
    const team_t *team;
    int local_rank, local_size;
    const char *directory, *trial_dir;
    const trial_record_t *record; /* on rank 0, whose job holds the trial's lock */
    bool may_stay_in_memory;
    bool heeds_failures; /* a snapshot that has been started from twice in vain is passed over */
    bool is_final;       /* the checkpoint is an ordinary one, and not interim */
    bool has_hook;
} recovery_t;

/* Start it zeroed. */
typedef struct recovered {
    generation_t generation; /* with no ranks if there is none */
    path_t in_memory; /* a directory in which each host has its part of a checkpoint; or empty */
    snapshot_seal_t root_seal; /* on rank 0 */
} recovered_t;

/* Collective, and agrees on its outcome. It changes no snapshot. Finding none is no failure, but
 * being unable to write one is: to go on from an earlier checkpoint would throw good work away. */
train_status_t snapshots_recover(const recovery_t *recovery, recovered_t *recovered);

/* promotion.c, for that. The first is collective, and agrees on its outcome. It writes the
 * generation's files into a new directory. TRAIN_ERR_FORMAT if some part has no sound copy. */
train_status_t promotion_write_files(const recovery_t *recovery, const generation_t *generation,
                                     const held_seals_t *held, const char *staging_dir);
/* For rank 0. It uses the manifest up. */
train_status_t promotion_publish(const recovery_t *recovery, const snapshot_seal_t *root_seal,
                                 manifest_t *manifest, const char *staging_dir, double began);
/* Reads a part, and gives TRAIN_ERR_FORMAT if it does not match its seal. `copy` may be NULL. */
train_status_t part_check(const char *slot_directory, const snapshot_seal_t *seal, file_t *copy);
