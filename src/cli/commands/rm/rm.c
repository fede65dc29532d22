#include "cli/commands/rm/dependents.h"
#include "cli/commands/rm/question.h"
#include "cli/commands/rm/single_checkpoints.h"
#include "cli/commands/rm/targets.h"

#include "store/checkpoint/checkpoint.h"
#include "store/checkpoint/holds.h"
#include "store/file_names.h"
#include "store/record/trial.h"
#include "tools/memory.h"

/* What a save or a deletion leaves if it is cut short. It may be as large as a checkpoint. */
static bool is_scratch(const char *name)
{
    return text_starts_with(name, SCRATCH_PREFIX);
}

static train_status_t check_not_running(const char *directory)
{
    if (lock_is_held(directory))
        return FAIL(TRAIN_ERR_BUSY, "%.800s is running; end it first, with trainctl stop --wait %s",
                    directory, strrchr(directory, '_') + 1);
    return TRAIN_OK;
}

/* Appends a line on what would go, unless that is nothing. */
static train_status_t describe(const char *directory, bool only_checkpoints, buffer_t *out)
{
    TRY(check_not_running(directory));
    strings_auto_t names = {0};
    uint64_t bytes = 0;
    size_t checkpoints = 0, chosen = 0;
    TRY(directory_list(directory, "", &names));
    for (size_t i = 0; i < names.count; i++) {
        path_t path = path_join(directory, names.all[i]);
        if (checkpoint_is_pinned(path.text))
            return FAIL(TRAIN_ERR_BUSY, "%.800s is pinned; run trainctl unpin first", path.text);
        checkpoints += rm_is_checkpoint_name(names.all[i]);
        if (only_checkpoints && !rm_is_checkpoint_name(names.all[i]) && !is_scratch(names.all[i]))
            continue;
        chosen++;
        TRY(rm_survey(path.text, &bytes));
    }
    if (!chosen)
        return TRAIN_OK;
    TRY(rm_check_writable(directory));
    TRY(only_checkpoints ? TRAIN_OK : rm_check_writable(path_parent(directory).text));
    train_trial_t *trial;
    TRY(train_trial_open(directory, &trial));
    buffer_printf(out, "%s: %s, %zu checkpoint%s, %s MB", directory, trial->info.status,
                  checkpoints, checkpoints == 1 ? "" : "s", number_brief((double)bytes / 1e6).text);
    train_trial_close(trial);
    return TRAIN_OK;
}

/* Oldest checkpoint first and the record last, so what an interruption leaves is still a trial. */
static train_status_t delete_contents(const char *directory, bool only_checkpoints)
{
    strings_auto_t names = {0};
    TRY(directory_list(directory, "", &names));
    for (size_t i = 0; i < names.count; i++)
        if (is_scratch(names.all[i]))
            TRY(path_remove(path_join(directory, names.all[i]).text));
    for (size_t i = 0; i < names.count; i++)
        if (rm_is_checkpoint_name(names.all[i]))
            TRY(checkpoint_delete(directory, names.all[i]));
    if (only_checkpoints)
        return TRAIN_OK;
    for (size_t i = 0; i < names.count; i++)
        if (!text_starts_with(names.all[i], LOCK_PREFIX) && !text_equals(names.all[i], TRIAL_FILE))
            TRY(path_remove(path_join(directory, names.all[i]).text));
    return path_remove(path_join(directory, TRIAL_FILE).text);
}

/* The lock keeps out a job that has been started while the question waited for its answer. */
static train_status_t delete_trial(const char *directory, bool only_checkpoints)
{
    trial_t *trial;
    if (!text_equals(path_absolute(directory).text, directory))
        return FAIL(TRAIN_ERR_IO, "%.800s has become a link, and is left alone", directory);
    if (trial_never_started(directory) && !lock_is_held(directory))
        return path_remove(directory);
    TRY(trial_open(directory, hex_id_random().text, &trial));
    train_status_t status = delete_contents(directory, only_checkpoints);
    trial_close(trial);
    TRY(status);
    if (!only_checkpoints && rmdir(directory) != 0)
        return FAIL(TRAIN_ERR_IO, "cannot remove %.800s: %s", directory, strerror(errno));
    return TRAIN_OK;
}

/* Nothing is deleted unless all that was named can be. */
static train_status_t plan(const command_line_t *given, strings_t *named, strings_t *doomed,
                           strings_t *lines)
{
    if (!json_array_size(given->targets))
        return FAIL(TRAIN_ERR_SETTING, "rm needs the id, name or path of a trial");
    strings_auto_t unstarted = {0};
    FOR_EACH_ITEM (given->targets, index, target)
        TRY(rm_find_trials(given, json_string_value(target), named, &unstarted));
    for (size_t i = 0; i < unstarted.count && !flag_values(given, "checkpoints"); i++) {
        TRY(check_not_running(unstarted.all[i]));
        words_add(doomed, "%s", unstarted.all[i]);
        if (!flag_values(given, "yes"))
            words_add(lines, "%s: it never got started", unstarted.all[i]);
    }
    for (size_t i = 0; i < named->count; i++) {
        buffer_auto_t line = {0};
        TRY(describe(named->all[i], flag_values(given, "checkpoints"), &line));
        if (line.size)
            words_add(doomed, "%s", named->all[i]);
        if (line.size && !flag_values(given, "yes"))
            words_add(lines, "%s", buffer_text(&line));
    }
    return doomed->count ? rm_check_dependents(given, named, lines) : TRAIN_OK;
}

static int run(const command_line_t *given)
{
    FOR_EACH_ITEM (given->targets, index, target)
        if (target_is_checkpoint(json_string_value(target)))
            return rm_single_checkpoints(given);
    bool only_checkpoints = flag_values(given, "checkpoints"), asks = !flag_values(given, "yes");
    strings_auto_t named = {0}, doomed = {0}, lines = {0};
    train_status_t status = plan(given, &named, &doomed, &lines);
    if (status != TRAIN_OK)
        return rm_refuse(status);
    if (!doomed.count) {
        say("there is no checkpoint to delete");
        return 0;
    }
    const char *plural = doomed.count == 1 ? "" : "s";
    path_t question =
        only_checkpoints
            ? path_format("Delete every checkpoint of %zu trial%s? A resume would start over.",
                          doomed.count, plural)
            : path_format("Delete %zu trial%s, and all that is in %s?", doomed.count, plural,
                          doomed.count == 1 ? "it" : "them");
    int exit_status = rm_ask(given, &lines, question.text);
    if (exit_status)
        return exit_status;
    /* A job may have started while the question waited. */
    if (asks && (status = rm_check_dependents(given, &named, &lines)) != TRAIN_OK)
        return rm_refuse(status);
    for (size_t i = 0; i < doomed.count; i++) {
        if (delete_trial(doomed.all[i], only_checkpoints) == TRAIN_OK)
            say("deleted %s%s", only_checkpoints ? "the checkpoints of " : "", doomed.all[i]);
        else
            exit_status = complain(EXIT_BAD_TRIAL);
    }
    return exit_status;
}

static const flag_t flags[] = {
    {"checkpoints", NULL, "Delete only the checkpoints, and keep the rest", 0},
    {"all", NULL, "Let an experiment, a sweep, a folder or a shared name stand for all its trials",
     0},
    {"yes", NULL, "Do not ask", 'y'},
    {0},
};

const command_t rm_command = {"rm", "TRIAL|CHECKPOINT...",
                              "Delete trials or checkpoints, after asking", flags, run};
