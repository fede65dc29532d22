/* trainrun --check: one attempt of the program in src/check/, started as a trial's would be. */
#include "check/protocol.h"
#include "process/own_files.h"
#include "process/spawn.h"
#include "supervisor/supervisor.h"
#include "tools/memory.h"
#include "ui/terminal.h"

#define USUAL_LIMIT_S 120.0

static int explain(outcome_t *outcome, bool is_out_of_time)
{
    const failure_t *failure = outcome->failure;
    if (failure && failure->rank == 0 && outcome->exit_status == CHECK_FOUND_FAULTS)
        return EXIT_FAILURE;
    if (failure)
        terminal_say("%s%s", buffer_text(&outcome->summary), buffer_text(&outcome->details));
    if (failure && (failure->rank < 0 || failure->kind == FAILURE_HOST))
        terminal_say("see that each host is up, takes a login with no password, and has MPI and "
                     "libtrain at the same paths");
    if (failure || outcome->status == TRIAL_FINISHED || !is_out_of_time)
        return outcome->exit_status;
    terminal_say(
        "the check did not finish. Look for a hung file system, a firewall, or a network "
        "interface that MPI should not use (Open MPI: -x OMPI_MCA_btl_tcp_if_include=NAME)");
    return EXIT_HUNG;
}

static int run(const settings_t *settings, launch_spec_t *spec, char **command, starter_t *starter)
{
    int exit_status = check_launch(settings, spec, command, starter);
    if (exit_status) {
        say("%s", train_last_error());
        return exit_status;
    }
    starter_use_spares(starter);
    if (settings->dry_run) {
        dry_run_print(settings, command, starter);
        return 0;
    }
    int signals = attempt_open_signals();
    double limit_s = settings->time_limit > 0 ? settings->time_limit : USUAL_LIMIT_S;
    attempt_plan_t plan = {settings,
                           spec,
                           command,
                           starter,
                           output_create(settings, 0, starter->ranks, starter->ranks),
                           signals,
                           .time_limit = clock_now() + limit_s};
    bool was_stopped;
    outcome_t outcome = attempt_run(&plan, &was_stopped);
    exit_status = explain(&outcome, clock_now() >= plan.time_limit);
    outcome_free(&outcome);
    output_destroy(plan.output);
    return exit_status;
}

int run_check(settings_t *settings, launch_spec_t *spec, char **command)
{
    strings_auto_t checker = {0};
    words_add(&checker, "%s", own_library_file(CHECK_PROGRAM).text);
    words_add(&checker, "%s", settings_storage(settings).text);
    words_add(&checker, "%s", settings_local_storage(settings).text);
    words_add(&checker, "%s", command && *command ? *command : "");
    /* Its report is shown whoever else is. */
    string_assign(&settings->show_ranks, NULL);
    starter_t starter = {0};
    int exit_status = run(settings, spec, checker.all, &starter);
    starter_free(&starter);
    return exit_status;
}
