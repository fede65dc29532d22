#include "supervisor/recorded_launch.h"

#include "config/recorded.h"
#include "store/choice/claim.h"
#include "store/record/attempts.h"
#include "store/record/sweep_member.h"

static train_status_t make_absolute(char **path)
{
    return *path ? string_assign(path, path_absolute(*path).text) : TRAIN_OK;
}

train_status_t recorded_launch_prepare(settings_t *settings, strings_t *command)
{
    path_t directory;
    TRY(trial_find_named(settings, &directory));
    TRY(string_assign(&settings->resume_from, directory.text));
    if (command->count)
        return TRAIN_OK;

    record_auto_t record = {0};
    TRY(record_load(directory.text, &record));
    TRY(attempts_complete(&record, directory.text));
    const attempt_record_t *own = attempts_own(&record, record.attempts.count);
    if (!own || !own->command.count)
        return FAIL(TRAIN_ERR_SETTING, "%s has recorded no command; give the program too",
                    directory.text);
    TRY(command_check_whole(own->command.all, "Give the program too"));

    /* These were given relative to the directory that we are about to leave. */
    TRY(make_absolute(&settings->hostfile));
    TRY(settings->mpirun && strchr(settings->mpirun, '/') ? make_absolute(&settings->mpirun)
                                                          : TRAIN_OK);
    forget_settings_of_sweep(directory.text, &record, own->settings);
    TRY(settings_add_recorded(settings, own->settings));
    settings->ranks = settings->ranks ? settings->ranks : own->world_size;

    const char *working_dir = own->working_dir;
    if (working_dir && chdir(working_dir) != 0)
        return FAIL(TRAIN_ERR_SETTING,
                    "cannot enter the trial's working directory, %s: %s. To run it from here, give "
                    "the program too",
                    working_dir, strerror(errno));
    buffer_auto_t text = {0};
    buffer_append_command(&text, own->command.all);
    if (!settings->quiet)
        say("running, in %s: %s", path_absolute(".").text, buffer_text(&text));
    return strings_add_all(command, own->command.all) ? TRAIN_OK : FAIL_MEMORY();
}
