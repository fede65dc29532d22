/* What the last row says of an attempt that was killed. */
#pragma once

#include "store/record/record.h"

/* Extends its training to the time of that row, which it may not have lived to record. */
void attempt_complete_times(attempt_record_t *attempt, const char *trial_dir);
