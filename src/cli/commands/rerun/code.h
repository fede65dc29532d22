/* The part of `rerun` that says when the code is no longer what a trial ran. */
#pragma once

#include "api/reader/reader.h"

/* Call it in the attempt's working directory. */
void rerun_say_how_code_differs(const train_trial_t *trial, const attempt_record_t *attempt);
