/* Which checkpoints go, as a function of plain values. */
#pragma once

#include "base/base.h"

typedef struct kept_checkpoint {
    double merit;    /* higher is better; NaN if it has none */
    bool is_counted; /* towards --keep. One that is neither this nor interim stays */
    bool is_interim;
    bool is_spared;
    bool goes; /* the answer */
} kept_checkpoint_t;

/* `all` is oldest first, and `keep` is 0 for no limit. If `is_ranked`, the best are kept, and
 * otherwise the newest. Sets *cannot_rank if there are too many but none has a merit. */
train_status_t keep_policy_choose(int64_t keep, bool is_ranked, kept_checkpoint_t *all,
                                  size_t count, bool *cannot_rank);
