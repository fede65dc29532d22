#include "cli/catalog.h"
#include "store/views/views.h"

static int run(const command_line_t *given)
{
    catalog_auto_t catalog = catalog_open(given, !json_array_size(given->targets));
    int exit_status = catalog.had_trouble ? EXIT_BAD_TRIAL : 0;
    for (size_t i = 0; i < catalog.count; i++) {
        const char *directory = catalog.entries[i].trial->info.directory;
        trial_t *trial = NULL;
        if (trial_open(directory, hex_id_random().text, &trial) == TRAIN_OK
            && trial_repair(trial) == TRAIN_OK)
            say("rebuilt the views of %s", directory);
        else
            exit_status = complain(EXIT_BAD_TRIAL);
        trial_close(trial);
    }
    return exit_status;
}

static const flag_t flags[] = {{0}};

const command_t repair_command = {
    "repair", "[TRIAL]...", "Set damaged lines aside, and rebuild the CSV and the event files",
    flags, run};
