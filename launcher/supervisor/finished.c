#include "supervisor/finished.h"

#include "store/record/attempts.h"
#include "store/record/program_sum.h"
#include "supervisor/git/git_diff.h"
#include "ui/terminal.h"

static bool is_repeat(const trial_record_t *record, const attempt_record_t *attempt,
                      const settings_t *settings, char *const *command)
{
    comparison_t comparison;
    return attempts_compare(record, attempt, settings, command, &comparison) == TRAIN_OK
           && !*comparison.contradiction.text && !comparison.adds_params;
}

/* The attempt that finished it may have been another command's, which had nothing left to train. */
bool finished_has_nothing_new(trial_t *trial, const settings_t *settings, char *const *command)
{
    trial_record_t *record = &trial->record;
    const attempt_record_t *own = attempts_own(record, record->attempts.count);
    return own && record->status == TRIAL_FINISHED
           && attempts_complete(record, trial->directory) == TRAIN_OK
           && is_repeat(record, own, settings, command)
           && is_repeat(record, record_last_attempt(record), settings, command);
}

/* NULL if nothing is known to have changed. */
static const char *find_change(const trial_t *trial, char *const *command)
{
    const attempt_record_t *own = attempts_own(&trial->record, trial->record.attempts.count);
    path_t commit = git_commit();
    if (attempts_ran_other_program(own, program_sum_of(command, ".").text))
        return "the program or its script has changed";
    if (!own->git_commit || !*commit.text)
        return NULL;
    if (!text_equals(own->git_commit, commit.text))
        return "another git commit has been checked out";
    return git_diff_has_changed(trial->directory, own) ? "files that git tracks have changed"
                                                       : NULL;
}

void finished_say(const trial_t *trial, char *const *command)
{
    const char *change = find_change(trial, command);
    const attempt_record_t *own = attempts_own(&trial->record, trial->record.attempts.count);
    bool had_secrets = secrets_were_hidden_in(own->params)
                       || command_check_whole(own->command.all, "") != TRAIN_OK;
    terminal_say("%s has already finished, with this command and these parameters%s",
                 trial->directory,
                 had_secrets ? ", leaving aside those that are " SECRET_MARK : "");
    if (change)
        terminal_say("its code is not today's: %s since. To train again, give a new --trial NAME",
                     change);
}
