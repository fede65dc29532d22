/* What an attempt came to, once its starter has exited with no wrapper's report to explain that. */
#pragma once

#include "supervisor/supervisor.h"

/* `messages` are the starter's own. */
outcome_t outcome_of_starter_exit(const starter_t *starter, const job_t *job, int exit_status,
                                  const char *messages);

/* Makes any failure that of a host, if there is evidence that one was lost. */
void look_for_lost_host(outcome_t *outcome, const attempt_plan_t *plan, const job_t *job,
                        const char *messages);
