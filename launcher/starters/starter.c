#include "starters/starter.h"

#include "process/spawn.h"
#include "protocol/launch_variables.h"
#include "site/open_mpi_parameters.h"
#include "tools/memory.h"

static const starter_kind_t *const kinds[] = {&srun_starter, &hydra_starter, &open_mpi_starter};

const starter_kind_t *starter_kind_named(const char *name)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(kinds) && !text_equals(kinds[i]->name, name))
        i++;
    return kinds[i];
}

train_status_t starter_read_hosts(const settings_t *settings, hosts_t *hosts)
{
    const char *list = settings->host, *file = settings->hostfile;
    if (list && file)
        return FAIL(TRAIN_ERR_SETTING, "give --host or --hostfile, not both");
    if (list)
        return hosts_parse_list(hosts, list);
    return file && hosts_load_file(hosts, file) != TRAIN_OK ? TRAIN_ERR_SETTING : TRAIN_OK;
}

/* mpirun also takes hosts from schedulers, and from arguments that we do not interpret. */
static bool is_on_this_host(const starter_t *starter, const settings_t *settings)
{
    if (settings->mpi_arg.count)
        return false;
    if (starter->hosts.count)
        return starter->hosts.count == 1 && host_is_this_one(&starter->hosts.all[0]);
    return !scheduler_find() && !mpi_parameter_is_set(NULL, "orte_default_hostfile");
}

train_status_t starter_choose(const settings_t *settings, const launch_spec_t *spec,
                              starter_t *starter)
{
    *starter = (starter_t){0};
    TRY(starter_read_hosts(settings, &starter->hosts));
    starter->scheduler =
        !starter->hosts.count || spec->hosts_from_scheduler ? allocation_scheduler() : NULL;
    int slots =
        starter->scheduler ? starter->scheduler->task_count() : MAX(starter->hosts.slots, 1);
    starter->ranks = settings->ranks ? settings->ranks : slots;
    hosts_fit(&starter->hosts, starter->ranks);
    starter->on_this_host = is_on_this_host(starter, settings);

    const char *mpirun = settings->mpirun ? settings->mpirun : DEFAULT_MPIRUN;
    if (program_find(mpirun, &starter->program) != TRAIN_OK)
        *starter->program.text = '\0';
    size_t chosen = 0;
    while (chosen + 1 < COUNT_OF(kinds) && !kinds[chosen]->is_suitable(starter, settings))
        chosen++;
    starter->kind = kinds[chosen];
    if (starter->kind->program && !starter->scheduler)
        return FAIL(TRAIN_ERR_SETTING, "--starter %s needs a Slurm allocation, and no host list",
                    starter->kind->name);
    return program_find(starter->kind->program ? starter->kind->program : mpirun,
                        &starter->program);
}

void starter_add_ranks_and_hosts(const starter_t *starter, const char *hosts_flag,
                                 strings_t *command)
{
    words_add(command, "-n");
    words_add(command, "%d", starter->ranks);
    if (starter->hosts.count) {
        buffer_auto_t list = {0};
        for (size_t i = 0; i < starter->hosts.count; i++)
            buffer_printf(&list, "%s%s:%d", i ? "," : "", starter->hosts.all[i].name,
                          starter->hosts.all[i].slots);
        words_add(command, "%s", hosts_flag);
        words_add(command, "%s", buffer_text(&list));
    }
}

void starter_command(const starter_t *starter, const settings_t *settings, strings_t *command,
                     strings_t *variables)
{
    words_add(command, "%s", starter->program.text);
    starter->kind->add_arguments(starter, command, variables);
    for (size_t i = 0; i < settings->mpi_arg.count; i++)
        words_add(command, "%s", settings->mpi_arg.all[i]);
    words_add(command, "%s", path_absolute("/proc/self/exe").text);
    words_add(command, WRAPPER_FLAG);
}

int starter_blamed_rank(const char *messages, bool *called_abort)
{
    static const char *const leads[] = {"MPI_ABORT was invoked on rank ", "process rank ",
                                        ": task "};
    for (size_t i = 0; i < COUNT_OF(leads); i++) {
        const char *at = strstr(messages, leads[i]);
        int64_t rank;
        *called_abort = i == 0;
        if (at && number_parse_int(at + strlen(leads[i]), at + strlen(at), &rank) && rank >= 0
            && rank <= INT32_MAX)
            return (int)rank;
    }
    return -1;
}
