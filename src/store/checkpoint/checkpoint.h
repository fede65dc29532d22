/* Checkpoint directories: their names, and the checksums of their files. */
#pragma once

#include "store/checkpoint/manifest.h"

/* The names of a trial's checkpoints, oldest first. Free it whether or not this fails. */
train_status_t checkpoint_list(const char *trial_dir, strings_t *names);
/* From such a name. */
int64_t checkpoint_number(const char *name);

/* One that no checkpoint of the trial has, damaged ones included. */
train_status_t checkpoint_next_name(const char *trial_dir, path_t *name);

/* Adds the files below `directory`, without checksums, and syncs its subdirectories. */
train_status_t checkpoint_find_files(const char *directory, manifest_t *manifest);

/* Ranks split a list of files, by size, without talking: each passes its rank and their number.
 * With `checksums`, it syncs this rank's share and sets checksums[i] for each file in it. Without,
 * it gives TRAIN_ERR_FORMAT if one is missing or has changed. */
train_status_t checkpoint_read_share(const char *directory, const manifest_t *manifest, int rank,
                                     int size, int64_t *checksums);

/* Stores the manifest, then gives the directory its name in one rename. */
train_status_t checkpoint_publish(const char *staging_dir, const manifest_t *manifest,
                                  const char *path);

/* Renames a checkpoint so that nothing takes it for one again. */
train_status_t checkpoint_set_aside(const char *trial_dir, const char *name);
/* A kill part of the way through leaves no incomplete checkpoint. */
train_status_t checkpoint_delete(const char *trial_dir, const char *name);
