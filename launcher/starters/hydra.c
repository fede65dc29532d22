/* MPICH's mpiexec. It forwards every variable, would die of SIGUSR2, and only passes SIGTERM on. */
#include "starters/starter.h"

static bool is_suitable(const starter_t *starter, const settings_t *settings)
{
    (void)settings;
    return *starter->program.text
           && strstr(path_base_name(path_absolute(starter->program.text).text), "hydra");
}

static void add_arguments(const starter_t *starter, strings_t *command, strings_t *variables)
{
    (void)variables;
    starter_add_ranks_and_hosts(starter, "-hosts", command);
}

/* It gives the other ranks an input that never ends. */
static void prepare_wrapper(int rank)
{
    if (rank != 0 && !freopen("/dev/null", "r", stdin))
        say("cannot open /dev/null: %s", strerror(errno));
}

const starter_kind_t hydra_starter = {"hydra",
                                      NULL,
                                      is_suitable,
                                      add_arguments,
                                      .prepare_wrapper = prepare_wrapper,
                                      .control_signal = SIGQUIT,
                                      .end_signal = SIGINT,
                                      .end_signal_is_only_ours = true,
                                      .hangs_on_unreached_host = true};
