/* Deletes the checkpoints that --keep and --keep-by leave over. */
#pragma once

#include "base/base.h"

typedef struct retention {
    int64_t keep;        /* 0 for all */
    const char *keep_by; /* NAME, NAME:min, NAME:max, or NULL for by age */
    bool warned;
} retention_t;

/* The latest checkpoint's score may yet be logged, so it counts only if `trial_has_ended`. */
train_status_t retention_apply(retention_t *retention, const char *trial_dir, bool trial_has_ended);
