#include "platform/process.h"
#include "site/scheduler.h"

static int node_count(void)
{
    return MAX(variable_as_int("SLURM_JOB_NUM_NODES"), 1);
}

/* As srun does: the tasks that were asked for, else one on each node. */
static int task_count(void)
{
    int tasks = variable_as_int("SLURM_NTASKS");
    return tasks > 0 ? tasks : node_count() * MAX(variable_as_int("SLURM_NTASKS_PER_NODE"), 1);
}

int slurm_tasks_on_node(const char *counts, int index)
{
    const char *at = counts;
    const char *end = at ? at + strlen(at) : NULL;
    for (int64_t node = index; at && node >= 0;) {
        int64_t ranks = 0, repeats = 1;
        at = number_parse_int(at, end, &ranks);
        if (at && text_starts_with(at, "(x"))
            at = number_parse_int(at + 2, end, &repeats);
        if (at && node < repeats)
            return (int)ranks;
        node -= repeats;
        at = at && (at = strchr(at, ',')) ? at + 1 : NULL;
    }
    return -1;
}

static int tasks_on_node(int index)
{
    return slurm_tasks_on_node(getenv("SLURM_TASKS_PER_NODE"), index);
}

static bool hosts_command(strings_t *command)
{
    return strings_add_all(
        command, (char *[]){"scontrol", "show", "hostnames", getenv("SLURM_JOB_NODELIST"), NULL});
}

static bool time_left_command(strings_t *command)
{
    return strings_add_all(command, (char *[]){"squeue", "--noheader", "--format=%L", "--jobs",
                                               getenv("SLURM_JOB_ID"), NULL});
}

double slurm_parse_time(const char *text)
{
    const char *end = text + strcspn(text, "\n");
    double days = 0, seconds = 0;
    for (int64_t field; is_digit(*text) && (text = number_parse_int(text, end, &field)); text++) {
        if (*text == '-')
            days = (double)field;
        else
            seconds = seconds * 60 + (double)field;
        if (text == end)
            return days * 86400 + seconds;
    }
    return INFINITY;
}

/* Slurm sets the end variable only from version 23.02. */
const scheduler_t slurm_scheduler = {"SLURM_JOB_NODELIST", "SLURM_JOB_ID",    "SLURM_JOB_END_TIME",
                                     node_count,           task_count,        tasks_on_node,
                                     hosts_command,        time_left_command, slurm_parse_time};
