#pragma once

#include "store/record/trial.h"

/* Mends what a writer that was killed leaves: a torn line, and views that are behind or out of
 * order. For a program that never called the library, it makes the empty files. */
train_status_t trial_repair(trial_t *trial);
