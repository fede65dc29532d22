#include "supervisor/hooks/user_command.h"

#include "config/table.h"
#include "store/checkpoint/manifest.h"
#include "store/record/record.h"
#include "tools/memory.h"
#include "ui/terminal.h"

/* A program that a hook starts would otherwise join the trial, or run the hook again. Those that
 * stay describe the site. */
static void hide_settings(strings_t *variables)
{
    for (const setting_t *setting = setting_table; setting->field.key; setting++)
        if (!strstr(" storage starter mpirun ", path_format(" %s ", setting->field.key).text))
            words_add(variables, "%s", setting_variable(setting).text);
}

/* Even if empty, so that none is left over from a hook that started this trainrun. */
static void add(strings_t *variables, const char *name, const char *value)
{
    words_add(variables, "TRAIN_HOOK_%s=%s", name, value ? value : "");
}

static path_t number_or_nothing(int64_t number)
{
    if (number < 0)
        return (path_t){""};
    return path_format("%" PRId64, number);
}

/* Fails if some must stay empty. */
static train_status_t make_variables(const char *trial_dir, const char *checkpoint, int exit_status,
                                     strings_t *variables)
{
    record_auto_t record = {0};
    manifest_auto_t manifest = {0};
    path_t directory = checkpoint ? path_join(trial_dir, checkpoint) : (path_t){""};
    train_status_t of_record = record_load(trial_dir, &record);
    train_status_t of_manifest = checkpoint ? manifest_load(directory.text, &manifest) : TRAIN_OK;
    bool has_manifest = checkpoint && of_manifest == TRAIN_OK;

    hide_settings(variables);
    add(variables, "TRIAL_DIR", trial_dir);
    add(variables, "TRIAL_ID", record.id);
    add(variables, "TRIAL_NAME", record.name);
    add(variables, "EXPERIMENT", record.experiment);
    add(variables, "CHECKPOINT_DIR", directory.text);
    add(variables, "STEP", number_or_nothing(has_manifest ? manifest.next_step : -1).text);
    add(variables, "STATUS", exit_status < 0 ? NULL : record_status_name(&record));
    add(variables, "EXIT_STATUS", number_or_nothing(exit_status).text);
    return of_manifest != TRAIN_OK ? of_manifest : of_record;
}

void user_command_start(const user_command_t *command, side_process_t *process)
{
    strings_auto_t variables = {0};
    if (make_variables(command->trial_dir, command->checkpoint, command->exit_status, &variables)
            != TRAIN_OK
        && command->exit_status < 0) {
        terminal_say("%s cannot be run for %s: %s", process->name, command->checkpoint,
                     train_last_error());
        process->title = path_format("%s for %s", process->name, command->checkpoint);
        return;
    }
    side_process_start(process, command->trial_dir,
                       command->exit_status < 0 ? command->checkpoint : NULL,
                       (char *[]){"/bin/sh", "-c", command->text, NULL}, &variables);
    if (command->timeout_s > 0)
        process->deadline = process->began + command->timeout_s;
}
