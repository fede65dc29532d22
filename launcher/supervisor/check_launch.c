#include "placement/node_plan.h"
#include "platform/programs.h"
#include "process/placeholders.h"
#include "process/spawn.h"
#include "protocol/launch_variables.h"
#include "supervisor/supervisor.h"

int check_launch(const settings_t *settings, const launch_spec_t *spec, char **command,
                 starter_t *starter)
{
    train_status_t status = starter_choose(settings, spec, starter);
    if (status != TRAIN_OK)
        return status == TRAIN_ERR_IO ? exit_status_for_errno(errno) : EXIT_USAGE;
    strings_auto_t variables = {0};
    patterns_auto_t patterns = {0};
    if (patterns_parse(&settings->scan, &patterns) != TRAIN_OK
        || launch_variables_make(settings, spec, starter->kind->name, command, &variables)
               != TRAIN_OK)
        return EXIT_USAGE;
    if (!starter->on_this_host || placeholders_are_in((char *[]){command[0], NULL}))
        return 0;
    path_t program;
    if (program_find(program_that_runs(command[0]), &program) != TRAIN_OK)
        return exit_status_for_errno(errno);
    node_plan_t plan = {0};
    if (settings->cpus_per_rank || settings->gpus_per_rank)
        status = node_plan_make(settings, starter->ranks, 0, &plan);
    node_plan_free(&plan);
    return status == TRAIN_OK ? 0 : EXIT_USAGE;
}
