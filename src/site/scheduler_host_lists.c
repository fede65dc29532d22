/* The schedulers that give a list of hosts, and leave the ranks to mpirun. */
#include "site/scheduler.h"

enum {
    MOST_FILE_BYTES = 256 << 20
};

/* A file with a line for each slot. */
static train_status_t list_pbs_hosts(const char *path, buffer_t *lines)
{
    return text_load(path, MOST_FILE_BYTES, lines);
}

/* Reads a host and its slots, and returns what follows them. */
static const char *append_host(const char *at, buffer_t *lines)
{
    int name_length = (int)strcspn(at += strspn(at, " \t\r\n"), " \t\r\n");
    const char *slots = at + name_length + strspn(at + name_length, " \t");
    int slots_length = (int)strcspn(slots, " \t\r\n");
    if (name_length)
        buffer_printf(lines, "%.*s slots=%.*s\n", name_length, at, slots_length, slots);
    return slots + slots_length;
}

/* "a 4 b 2". */
static train_status_t list_lsf_hosts(const char *job, buffer_t *lines)
{
    (void)job;
    for (const char *at = getenv("LSB_MCPU_HOSTS"); at && *at;)
        at = append_host(at, lines);
    return lines->size ? TRAIN_OK : FAIL(TRAIN_ERR_SETTING, "LSB_MCPU_HOSTS is not set");
}

/* A file of lines such as "a 4 all.q@a UNDEFINED". */
static train_status_t list_grid_engine_hosts(const char *path, buffer_t *lines)
{
    buffer_auto_t text = {0};
    TRY(text_load(path, MOST_FILE_BYTES, &text));
    for (const char *at = buffer_text(&text); *at; at += strcspn(at, "\n"))
        at = append_host(at, lines);
    return TRAIN_OK;
}

/* The second index is Torque's. */
const scheduler_t pbs_scheduler = {"PBS_NODEFILE", list_pbs_hosts, "PBS_JOBID",
                                   .index_variables = {"PBS_ARRAY_INDEX", "PBS_ARRAYID"}};
const scheduler_t lsf_scheduler = {"LSB_JOBID", list_lsf_hosts, "LSB_JOBID",
                                   .index_variables = {"LSB_JOBINDEX"}, .no_index = "0"};
const scheduler_t grid_engine_scheduler = {"PE_HOSTFILE",
                                           list_grid_engine_hosts,
                                           "JOB_ID",
                                           "SGE_TASK_ID",
                                           .index_variables = {"SGE_TASK_ID"},
                                           .no_index = "undefined"};
