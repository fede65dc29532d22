/* Describes a job in which nothing advances: ranks in the same state together, and the odd ones
 * out. */
#pragma once

#include "watchdog/job.h"

/* Returns the lowest suspect, or -1 if the ranks all look alike. */
int stall_report(const job_t *job, buffer_t *out);

/* Prints that report as a warning. */
void stall_warn(const job_t *job);

/* Every distinct stack, with the ranks that have it. */
void stall_report_stacks(const job_t *job, buffer_t *out);

/* Appends the text with each line indented. */
void buffer_append_indented(buffer_t *out, const char *indent, const char *text);
