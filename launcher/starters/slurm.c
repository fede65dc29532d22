#include "starters/slurm.h"

#include "base/clock.h"
#include "base/number/number.h"
#include "base/text.h"
#include "process/spawn.h"
#include "site/open_mpi_parameters.h"

#include <math.h>
#include <stdlib.h>

#define COMMAND_TIMEOUT_S 10.0

bool slurm_in_allocation(void)
{
    return getenv("SLURM_JOB_ID") && getenv("SLURM_JOB_NODELIST");
}

static int positive_variable(const char *name)
{
    const char *text = getenv(name);
    int64_t value;
    return text && text_to_int(text, &value) && value > 0 && value <= INT32_MAX ? (int)value : 0;
}

int slurm_node_count(void)
{
    int count = positive_variable("SLURM_JOB_NUM_NODES");
    return count ? count : 1;
}

/* As srun does: the tasks that were asked for, else one on each node. */
int slurm_task_count(void)
{
    int tasks = positive_variable("SLURM_NTASKS"),
        each = positive_variable("SLURM_NTASKS_PER_NODE");
    return tasks ? tasks : slurm_node_count() * (each ? each : 1);
}

bool slurm_has_pmix(void)
{
    buffer_t list = {0};
    command_output((char *[]){"srun", "--mpi=list", NULL}, COMMAND_TIMEOUT_S, &list);
    bool has = false;
    for (const char *at = buffer_text(&list); (at = strstr(at, "pmix")); at++)
        has = has || (at > list.data && strchr(" \t", at[-1]) && at[4] == '\n');
    buffer_free(&list);
    return has;
}

train_status_t slurm_hosts(hosts_t *hosts)
{
    buffer_t names = {0};
    char *command[] = {"scontrol", "show", "hostnames", getenv("SLURM_JOB_NODELIST"), NULL};
    train_status_t status =
        command_output(command, COMMAND_TIMEOUT_S, &names)
            ? hosts_parse_file(hosts, buffer_text(&names), "scontrol's list of hosts")
            : FAIL(TRAIN_ERR_SETTING, "scontrol cannot list the hosts: %s", buffer_text(&names));
    for (size_t i = 0; i < hosts->count; i++) {
        int tasks = slurm_tasks_on_node(getenv("SLURM_TASKS_PER_NODE"), (int)i);
        hosts->slots += tasks > 1 ? tasks - 1 : 0;
        hosts->all[i].slots += tasks > 1 ? tasks - 1 : 0;
    }
    buffer_free(&names);
    return status;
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

double slurm_seconds_left(void)
{
    const char *end_text = getenv("SLURM_JOB_END_TIME");
    double end;
    if (!slurm_in_allocation())
        return INFINITY;
    if (end_text && text_to_number(end_text, &end) && end > 0)
        return end - clock_unix();
    /* Slurm sets that variable only from version 23.02. */
    buffer_t answer = {0};
    char *command[] = {"squeue", "--noheader",           "--format=%L",
                       "--jobs", getenv("SLURM_JOB_ID"), NULL};
    double left_s = command_output(command, COMMAND_TIMEOUT_S, &answer)
                        ? slurm_parse_time(buffer_text(&answer))
                        : INFINITY;
    buffer_free(&answer);
    return left_s;
}
