#include "site/scheduler.h"

#include "site/slurm.h"

const scheduler_t *scheduler_find(void)
{
    static const scheduler_t *const others[] = {&pbs_scheduler, &lsf_scheduler,
                                                &grid_engine_scheduler};
    if (scheduler_job_id() && slurm_variable("JOB_NODELIST", 0))
        return &slurm_scheduler;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (getenv(others[i]->allocation_variable))
            return others[i];
    return NULL;
}

const char *scheduler_job_id(void)
{
    return getenv(slurm_scheduler.allocation_variable);
}

/* Slurm sets the variable only from version 23.02. */
double scheduler_seconds_left(void)
{
    const char *text = getenv("SLURM_JOB_END_TIME");
    double end;
    return text && text_to_number(text, &end) && end > 0 ? end - clock_unix() : INFINITY;
}
