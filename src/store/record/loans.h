/* A checkpoint that another trial or a sweep starts from is kept from its own trial's retention.
 * The loan is a file beside it that names the borrower, and lapses by itself once that has saved,
 * has finished or has gone. So a borrower that is killed or deleted needs no help. */
#pragma once

#include "base/base.h"

/* `borrower` is the directory of a trial or a sweep. Nothing is done for a path that is no trial's
 * checkpoint. */
train_status_t loan_place(const char *checkpoint, const char *borrower);
void loan_end(const char *checkpoint, const char *borrower);
bool loan_has_lapsed(const char *borrower);

/* For the lender. It clears away the loans of that checkpoint which have lapsed. */
bool checkpoint_is_lent(const char *trial_dir, const char *name);
