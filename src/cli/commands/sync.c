#include "cli/cli.h"

static int run(const command_line_t *given)
{
    (void)given;
    return EXIT_USAGE;
}

static const flag_t flags[] = {{0}};

const command_t sync_command = {"sync", "[TRIAL]...", "Send trials to an MLflow server", flags,
                                run};
