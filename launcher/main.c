/* trainrun: works out which part it has been started to play. */
#include "process/spawn.h"
#include "protocol/launch_variables.h"
#include "supervisor/recorded_launch.h"
#include "supervisor/supervisor.h"
#include "sweep/sweep.h"
#include "tools/memory.h"
#include "wrapper/wrapper.h"

/* With a standard stream closed, a file of ours would get its number, and the program's output. */
static void fill_standard_streams(void)
{
    for (int stream = 0; stream < 3; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            exit(EXIT_FAILURE);
}

static bool says_where_ranks_run(const arguments_t *arguments)
{
    const settings_t *flags = &arguments->flags;
    return flags->ranks || flags->host || flags->hostfile || flags->dry_run || flags->sweep
           || flags->check || !*arguments->command;
}

/* Every rank has the same slip, so one reports it, and the rest give it time to. */
static int bad_usage(bool speaks)
{
    if (speaks)
        say("%s", train_last_error());
    else
        clock_sleep(1);
    return EXIT_USAGE;
}

static int run(const arguments_t *arguments, const launched_rank_t *place)
{
    if (arguments->is_answered)
        return 0;
    if (torchrun_refuse() != TRAIN_OK)
        return bad_usage(variable_as_int("LOCAL_RANK") <= 0);
    if (place && !says_where_ranks_run(arguments))
        return run_independent_wrapper(arguments, place);
    /* A script that srun runs once may start a job; mpirun refuses to start inside its own ranks.
     */
    if (place && (place->size > 1 || place->launcher->refuses_nesting)) {
        error_format(
            "%s for when trainrun starts the ranks, but mpirun or srun has started it as one",
            arguments->flags.check ? "--check is"
            : *arguments->command  ? "-n, --host, --hostfile, --sweep and --dry-run are"
                                   : "--resume-from with no program is");
        return bad_usage(place->rank == 0);
    }
    const char *stray = launched_rank_stray_variable();
    if (!place && stray && !says_where_ranks_run(arguments)) {
        error_format("%s says that this is one of several ranks, but their launcher does not say "
                     "how many there are. Have it start the program without trainrun",
                     stray);
        return bad_usage(variable_as_int(stray) == 0);
    }
    allocation_leave_step();
    settings_t settings = {0};
    launch_spec_t spec = {0};
    if (settings_resolve(arguments->flags.source, NULL, true, &settings) != TRAIN_OK)
        return bad_usage(true);
    settings_warn(&settings);
    strings_auto_t command = {0};
    ARRAY_NEED(command.all, command.capacity, 1); /* it may have no words */
    if (!strings_add_all(&command, arguments->command))
        or_die(NULL);
    if (settings.resume_from && recorded_launch_prepare(&settings, &command) != TRAIN_OK)
        return bad_usage(true);
    int exit_status = settings.check   ? run_check(&settings, &spec, command.all)
                      : settings.sweep ? run_sweep(&settings, command.all)
                                       : run_supervisor(&settings, &spec, command.all);
    launch_clear(&settings, &spec);
    return exit_status;
}

int main(int argc, char **argv)
{
    say_as("trainrun");
    fill_standard_streams();
    secrets_note_variables();
    if (argc == 2 && text_equals(argv[1], WRAPPER_FLAG))
        return run_supervised_wrapper();
    if (argc > 2 && text_equals(argv[1], SWEEP_TRIAL_FLAG))
        return run_sweep_trial(argv + 2);

    launched_rank_t place;
    bool is_rank = launched_rank_read(&place);
    arguments_t arguments;
    int exit_status = arguments_parse(argv, &arguments) == TRAIN_OK
                          ? run(&arguments, is_rank ? &place : NULL)
                          : bad_usage(!is_rank || place.rank == 0);
    settings_clear(&arguments.flags);
    return exit_status;
}
