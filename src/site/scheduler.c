#include "site/scheduler.h"

#include "site/slurm.h"

static const scheduler_t *const schedulers[] = {&slurm_scheduler, &pbs_scheduler, &lsf_scheduler,
                                                &grid_engine_scheduler};

const scheduler_t *scheduler_find(void)
{
    for (size_t i = 0; i < COUNT_OF(schedulers); i++)
        if (getenv(schedulers[i]->allocation_variable)
            && (schedulers[i] != &slurm_scheduler || slurm_variable("JOB_NODELIST", 0)))
            return schedulers[i];
    return NULL;
}

static batch_job_t job_of(const scheduler_t *scheduler, const char *id)
{
    batch_job_t job = {0};
    for (size_t i = 0; i < COUNT_OF(scheduler->index_variables); i++) {
        const char *name = scheduler->index_variables[i], *index = name ? getenv(name) : NULL;
        if (index && *index && !text_equals(index, scheduler->no_index))
            snprintf(job.array_index, sizeof job.array_index, "%s", index);
    }
    /* Slurm gives each task an id, and PBS puts the index in it. */
    if (*job.array_index && scheduler != &slurm_scheduler && !strchr(id, '['))
        snprintf(job.id, sizeof job.id, "%.100s[%s]", id, job.array_index);
    else
        snprintf(job.id, sizeof job.id, "%s", id);
    return job;
}

batch_job_t scheduler_job(void)
{
    for (size_t i = 0; i < COUNT_OF(schedulers); i++) {
        const char *id = getenv(schedulers[i]->job_variable), *mark = schedulers[i]->mark_variable;
        if (id && *id && (!mark || getenv(mark)))
            return job_of(schedulers[i], id);
    }
    return (batch_job_t){0};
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
