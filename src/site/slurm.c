#include "site/slurm.h"

#include "platform/process.h"
#include "site/scheduler.h"

const scheduler_t slurm_scheduler = {"SLURM_JOB_ID", NULL, "SLURM_JOB_ID",
                                     .index_variables = {"SLURM_ARRAY_TASK_ID"}};

const char *slurm_variable(const char *name, int component)
{
    const char *value = getenv(path_format("SLURM_%s_HET_GROUP_%d", name, component).text);
    return value || component ? value : getenv(path_format("SLURM_%s", name).text);
}

static int number_in(const char *text)
{
    int64_t number;
    return text && text_to_int(text, &number) && number > 0 && number <= INT32_MAX ? (int)number
                                                                                   : 0;
}

int slurm_component_count(void)
{
    return MAX(variable_as_int("SLURM_HET_SIZE"), 1);
}

int slurm_node_count(int component)
{
    return MAX(number_in(slurm_variable("JOB_NUM_NODES", component)), 1);
}

int slurm_task_count(int component)
{
    int tasks = number_in(slurm_variable("NTASKS", component));
    return tasks ? tasks
                 : slurm_node_count(component)
                       * MAX(number_in(slurm_variable("NTASKS_PER_NODE", component)), 1);
}

int slurm_gpu_count(const char *name)
{
    int count = 0;
    for (const char *at = slurm_variable(name, 0); at && *at;) {
        path_t item = path_format("%.*s", (int)strcspn(at, ","), at);
        count += number_in(strchr(item.text, ':') ? strrchr(item.text, ':') + 1 : item.text);
        at += strcspn(at, ",");
        at += *at == ',';
    }
    return count;
}

path_t slurm_job_name(void)
{
    const char *array = getenv("SLURM_ARRAY_JOB_ID"), *task = getenv("SLURM_ARRAY_TASK_ID");
    return array && task ? path_format("%s_%s", array, task)
                         : path_format("%s", scheduler_job_id());
}

/* The ids of salloc's own step and of a batch script's are beyond an int. */
bool slurm_is_in_step(void)
{
    return variable_as_int("SLURM_STEP_ID") >= 0;
}

/* The tasks of an srun that is typed in such a shell inherit the port, but not the terminal. */
bool slurm_is_in_shell(void)
{
    int task = variable_as_int("SLURM_TASK_PID");
    if (!getenv("SLURM_PTY_PORT") || task == getpid())
        return false;
    char input[16] = "";
    if (readlink(path_format("/proc/%d/fd/0", task).text, input, sizeof input - 1) < 0)
        return task < 0 || isatty(STDIN_FILENO);
    return text_starts_with(input, "/dev/pts/");
}

/* Reads one item of a list of tasks, and returns the rest. NULL if there is no item. */
static const char *read_nodes(const char *at, int64_t *tasks, int64_t *nodes)
{
    const char *end = at ? at + strcspn(at, ",") : NULL;
    *nodes = 1;
    at = at && is_digit(*at) ? number_parse_int(at, end, tasks) : NULL;
    if (at && text_starts_with(at, "(x"))
        at = number_parse_int(at + 2, end, nodes);
    return at && *tasks <= INT32_MAX && *nodes > 0 && *nodes <= INT32_MAX ? end + (*end == ',')
                                                                          : NULL;
}

int slurm_tasks_on_node(const char *counts, int index)
{
    int64_t tasks, nodes;
    for (int64_t node = index; node >= 0 && (counts = read_nodes(counts, &tasks, &nodes));
         node -= nodes)
        if (node < nodes)
            return (int)tasks;
    return -1;
}

int slurm_node_starting_with(const char *counts, int task)
{
    int64_t tasks, nodes, node = 0;
    for (int64_t left = task; left >= 0 && (counts = read_nodes(counts, &tasks, &nodes));
         left -= tasks * nodes, node += nodes)
        if (left < tasks * nodes)
            return left % tasks ? -1 : (int)(node + left / tasks);
    return -1;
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
