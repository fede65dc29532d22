#include "process/spawn.h"
#include "starters/starter.h"
#include "tools/memory.h"

static bool has_pmix(void)
{
    buffer_auto_t list = {0};
    command_output((char *[]){"srun", "--mpi=list", NULL}, SCHEDULER_COMMAND_TIMEOUT_S, &list);
    bool has = false;
    for (const char *at = buffer_text(&list); (at = strstr(at, "pmix")); at++)
        has = has || (at > list.data && strchr(" \t", at[-1]) && at[4] == '\n');
    return has;
}

/* Slurm's preemption signals mpirun's daemons too, and they then kill a save half-way. */
static bool is_suitable(const starter_t *starter, const settings_t *settings)
{
    if (settings->starter && !text_equals(settings->starter, "auto"))
        return text_equals(settings->starter, "srun");
    return starter->scheduler == &slurm_scheduler && !settings->mpirun
           && !hydra_starter.is_suitable(starter, settings) && has_pmix();
}

/* For a trial of a sweep, which shares its nodes with the others. */
static void add_hosts(const hosts_t *hosts, strings_t *command)
{
    buffer_auto_t list = {0};
    for (size_t i = 0; i < hosts->count; i++)
        for (int slot = 0; slot < hosts->all[i].slots; slot++)
            buffer_printf(&list, "%s%s", list.size ? "," : "", hosts->all[i].name);
    words_add(command, "--overlap");
    words_add(command, "--distribution=arbitrary");
    words_add(command, "--nodelist=%s", buffer_text(&list));
}

static void add_arguments(const starter_t *starter, strings_t *command, strings_t *variables)
{
    (void)variables;
    words_add(command, "--mpi=pmix");
    words_add(command, "--ntasks=%d", starter->ranks);
    if (starter->hosts.count)
        add_hosts(&starter->hosts, command);
    else if (starter->ranks < starter->scheduler->node_count())
        words_add(command, "--nodes=%d", starter->ranks);
    if (starter->ranks > starter->scheduler->task_count())
        words_add(command, "--overcommit");
    words_add(command, "--quiet");
    words_add(command, "--cpu-bind=none");
    words_add(command, "--kill-on-bad-exit=1");
    words_add(command, "--input=0");
    words_add(command, "--export=ALL");
}

/* srun sends the control signal to every process of a rank. The program inherits this; the wrapper
 * still gets the signal, since it blocks it. */
static void prepare_wrapper(int rank)
{
    (void)rank;
    signal(SIGUSR2, SIG_IGN);
}

const starter_kind_t srun_starter = {"srun",
                                     "srun",
                                     is_suitable,
                                     add_arguments,
                                     .prepare_wrapper = prepare_wrapper,
                                     .control_signal = SIGUSR2,
                                     .end_signal = SIGTERM};
