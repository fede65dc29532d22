/* The batch scheduler whose job this process may be part of. To add one, fill in a scheduler_t in
 * a file of its own, and list it in scheduler.c. */
#pragma once

#include "base/base.h"

typedef struct scheduler {
    const char *allocation_variable; /* it is set inside an allocation */
    /* The rest are all NULL for a scheduler whose hosts we leave mpirun to find. */
    const char *job_variable;
    const char *end_variable; /* the Unix time at which the job is ended, where that is told */
    int (*node_count)(void);
    int (*task_count)(void);
    int (*tasks_on_node)(int index);
    /* Each makes a command for trainrun to run. The first prints a host a line. */
    bool (*hosts_command)(strings_t *command);
    bool (*time_left_command)(strings_t *command);
    double (*parse_time_left)(const char *text);
} scheduler_t;

extern const scheduler_t slurm_scheduler;

/* NULL outside an allocation. */
const scheduler_t *scheduler_find(void);
/* NULL if there is none. */
const char *scheduler_job_id(void);
/* As far as variables tell; else infinite. */
double scheduler_seconds_left(void);

/* From Slurm's list such as "2(x3),1", which may be NULL. -1 if it does not say. */
int slurm_tasks_on_node(const char *counts, int index);
/* Reads Slurm's [days-][hours:]minutes:seconds. Infinite for anything else. */
double slurm_parse_time(const char *text);
