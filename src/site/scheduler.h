/* The batch scheduler whose job this process may be part of. To add one, fill in a scheduler_t in
 * a file of its own, and list it in scheduler.c. */
#pragma once

#include "base/base.h"

typedef struct scheduler {
    const char *allocation_variable; /* it is set inside an allocation */
    /* Appends the allocation's hosts, as the lines of a host file. NULL for Slurm: see slurm.h. */
    train_status_t (*list_hosts)(const char *allocation, buffer_t *lines);
    const char *job_variable;
    const char *mark_variable; /* if the job's has too common a name: one that is set beside it */
    const char *index_variables[2]; /* either gives the index of an array's task */
    const char *no_index;           /* what that holds outside an array, if it is set there */
} scheduler_t;

extern const scheduler_t slurm_scheduler, pbs_scheduler, lsf_scheduler, grid_engine_scheduler;

/* NULL outside an allocation. */
const scheduler_t *scheduler_find(void);

/* It stays the same when the job is requeued. Each text is empty if there is none. */
typedef struct batch_job {
    char id[128]; /* the tasks of an array differ in it */
    char array_index[24];
} batch_job_t;

batch_job_t scheduler_job(void);
/* Slurm's. NULL if there is none. */
const char *scheduler_job_id(void);
/* As far as variables tell; else infinite. */
double scheduler_seconds_left(void);
