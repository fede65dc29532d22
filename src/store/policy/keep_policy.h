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

typedef struct keep_rule {
    int64_t keep;   /* 0 for no limit */
    bool is_ranked; /* those are the best, and otherwise the newest */
    int64_t last;   /* how many of the newest stay besides. One always does */
} keep_rule_t;

/* `all` is oldest first. Sets *cannot_rank if there are too many but none has a merit. */
train_status_t keep_policy_choose(keep_rule_t rule, kept_checkpoint_t *all, size_t count,
                                  bool *cannot_rank);
