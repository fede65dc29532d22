#include "site/scheduler.h"

static const scheduler_t *const schedulers[] = {
    &slurm_scheduler,
    &(const scheduler_t){.allocation_variable = "PBS_NODEFILE"},
    &(const scheduler_t){.allocation_variable = "LSB_JOBID"},
    &(const scheduler_t){.allocation_variable = "PE_HOSTFILE"},
    NULL,
};

static const char *value_of(const char *variable)
{
    return variable ? getenv(variable) : NULL;
}

const scheduler_t *scheduler_find(void)
{
    const scheduler_t *const *each = schedulers;
    while (*each
           && !(getenv((*each)->allocation_variable)
                && (!(*each)->job_variable || getenv((*each)->job_variable))))
        each++;
    return *each;
}

const char *scheduler_job_id(void)
{
    const char *id = NULL;
    for (const scheduler_t *const *each = schedulers; *each && !id; each++)
        id = value_of((*each)->job_variable);
    return id;
}

double scheduler_seconds_left(void)
{
    for (const scheduler_t *const *each = schedulers; *each; each++) {
        const char *text = value_of((*each)->end_variable);
        double end;
        if (text && text_to_number(text, &end) && end > 0)
            return end - clock_unix();
    }
    return INFINITY;
}
