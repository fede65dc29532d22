/* What a rank does with the ballots of those below it. */
#pragma once

#include "store/checkpoint/manifest.h"
#include "store/publish/vote.h"

path_t state_file_path(const char *staging_dir, int rank, int ranks);

/* A host may have a directory of its own at the same path. Each rank looks for the files of its
 * children, so all are in rank 0's directory if none finds one missing. Gives that child, or -1. */
int count_find_stray_child(const layout_t *layout, const char *staging_dir);
/* For rank 0: adds the ranks' files and their NaNs. It reorders the seals. */
train_status_t count_into_manifest(vote_t *vote, manifest_t *manifest);
