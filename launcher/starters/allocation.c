#include "starters/allocation.h"

#include "process/spawn.h"
#include "site/scheduler.h"
#include "site/slurm.h"
#include "tools/memory.h"

bool allocation_is_slurm(void)
{
    return scheduler_find() == &slurm_scheduler;
}

static bool ask_squeue(char *format, buffer_t *answer)
{
    path_t job = slurm_job_name();
    return command_output((char *[]){"squeue", "--noheader", format, "--jobs", job.text, NULL},
                          SCHEDULER_COMMAND_TIMEOUT_S, answer);
}

static void unset_prefixed(const char *prefix)
{
    strings_auto_t names = {0};
    for (char **entry = environ; *entry; entry++)
        if (text_starts_with(*entry, prefix) && !text_starts_with(*entry, "PMIX_MCA_"))
            words_add(&names, "%.*s", (int)strcspn(*entry, "="), *entry);
    for (size_t i = 0; i < names.count; i++)
        unsetenv(names.all[i]);
}

static void take_tasks_of_job(void)
{
    buffer_auto_t answer = {0};
    int64_t tasks;
    if (slurm_component_count() > 1 || !ask_squeue("--Format=NumTasks", &answer)
        || !number_parse_int(buffer_text(&answer), answer.data + answer.size, &tasks)
        || tasks <= slurm_task_count(0) || tasks > MOST_SLOTS)
        return;
    int nodes = slurm_node_count(0), each = (int)tasks / nodes, fuller = (int)tasks % nodes;
    path_t rest = path_format("%d(x%d)", each, nodes - fuller);
    setenv("SLURM_TASKS_PER_NODE",
           fuller ? path_format("%d(x%d),%s", each + 1, fuller, rest.text).text : rest.text, true);
    setenv("SLURM_NTASKS", path_format("%d", (int)tasks).text, true);
    unsetenv("SLURM_NPROCS");
    setenv("SLURM_NNODES", path_format("%d", nodes).text, true);
}

void allocation_leave_step(void)
{
    static const char *const of_the_step[] = {"SLURM_PTY_", "SLURM_CPU_BIND", "PMI_RANK",
                                              "PMI_SIZE",   "PMI_FD",         "PMIX_"};
    if (!allocation_is_slurm() || !(slurm_is_in_step() || slurm_is_in_shell()))
        return;
    for (size_t i = 0; i < COUNT_OF(of_the_step); i++)
        unset_prefixed(of_the_step[i]);
    /* salloc gives that to its shell, whatever the site's default is. */
    if (text_equals(getenv("SLURM_MPI_TYPE"), "none"))
        unsetenv("SLURM_MPI_TYPE");
    if (slurm_is_in_step()) {
        unsetenv("SLURM_DISTRIBUTION");
        take_tasks_of_job();
    }
}

static train_status_t slurm_hosts(hosts_t *hosts)
{
    if (hosts_parse_list(hosts, slurm_variable("JOB_NODELIST", 0)) != TRAIN_OK)
        return FAIL(TRAIN_ERR_SETTING, "SLURM_JOB_NODELIST cannot be read as %s",
                    train_last_error());
    for (size_t i = 0; i < hosts->count; i++) {
        int tasks = slurm_tasks_on_node(slurm_variable("TASKS_PER_NODE", 0), (int)i);
        hosts->slots += MAX(tasks - 1, 0);
        hosts->all[i].slots += MAX(tasks - 1, 0);
    }
    return TRAIN_OK;
}

train_status_t allocation_hosts(hosts_t *hosts)
{
    const scheduler_t *scheduler = scheduler_find();
    if (!scheduler || !scheduler->list_hosts)
        return scheduler ? slurm_hosts(hosts) : TRAIN_OK;
    buffer_auto_t lines = {0};
    const char *variable = scheduler->allocation_variable;
    if (scheduler->list_hosts(getenv(variable), &lines) != TRAIN_OK
        || hosts_parse_file(hosts, buffer_text(&lines), "its list") != TRAIN_OK) {
        say("%s is set, but the allocation's hosts are not known: %s", variable,
            train_last_error());
        hosts_free(hosts);
    }
    return TRAIN_OK;
}

void allocation_warn_of_components(const char *why)
{
    if (allocation_is_slurm() && slurm_component_count() > 1)
        say("only the first of this job's %d components is used, %s", slurm_component_count(), why);
}

double allocation_seconds_left(void)
{
    double left_s = allocation_is_slurm() ? scheduler_seconds_left() : INFINITY;
    buffer_auto_t answer = {0};
    if (allocation_is_slurm() && isinf(left_s) && ask_squeue("--format=%L", &answer))
        left_s = slurm_parse_time(buffer_text(&answer));
    return left_s;
}

void allocation_list_requeued(const settings_t *settings, strings_t *jobs)
{
    path_t user = path_format("--user=%u", (unsigned)getuid());
    buffer_auto_t answer = {0};
    if (!(settings->resume || settings->resume_same) || settings->trial || !allocation_is_slurm()
        || !command_output((char *[]){"squeue", "--noheader", "--states=PENDING", user.text,
                                      "--Format=JobID:24,RestartCnt:12", NULL},
                           SCHEDULER_COMMAND_TIMEOUT_S, &answer))
        return;
    for (const char *line = buffer_text(&answer); *(line += strspn(line, " \n"));
         line += strcspn(line, "\n")) {
        size_t length = strcspn(line, " \n");
        const char *restarts = line + length + strspn(line + length, " ");
        if (is_digit(*restarts) && *restarts != '0')
            words_add(jobs, "%.*s", (int)length, line);
    }
}
