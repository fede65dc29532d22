/* Without a supervisor, wrappers report to one of their number through a directory in the trial.
 * Each batch of reports is a file, which the reader deletes. */
#pragma once

#include "base/file.h"
#include "watchdog/job.h"

path_t mailbox_path(const char *trial_dir, const char *attempt_id);

/* For the reader. It also removes those of earlier attempts. */
void mailbox_open(const char *mailbox);
void mailbox_read(const char *mailbox, job_t *job);

/* Empties the array `reports`, unless the mailbox is not there. */
bool mailbox_post(const char *mailbox, int rank, json_t *reports);
