#include "cli/commands/rm/single_checkpoints.h"

#include "cli/commands/rm/dependents.h"
#include "cli/commands/rm/question.h"
#include "cli/commands/rm/targets.h"
#include "store/checkpoint/store.h"
#include "store/choice/address.h"
#include "store/record/lock.h"
#include "tools/memory.h"

static train_status_t find(const command_line_t *given, const char *target, strings_t *doomed)
{
    if (!target_is_checkpoint(target) || flag_values(given, "checkpoints"))
        return FAIL(TRAIN_ERR_SETTING, "name either trials or single checkpoints, and not both");
    const char *selector = address_find_selector(target);
    checkpoint_address_t address = {.path = path_absolute(target)};
    if (selector) {
        strings_auto_t trials = {0}, unstarted = {0};
        path_t word = address_before_selector(target, selector);
        TRY(rm_find_trials(given, word.text, &trials, &unstarted));
        if (trials.count != 1)
            return FAIL(TRAIN_ERR_SETTING, "'%.200s' means %zu trials; give the id of one",
                        word.text, trials.count);
        TRY(address_select(trials.all[0], selector, &address));
    } else {
        TRY(rm_refuse_link(target));
    }
    words_add(doomed, "%s", address.path.text);
    return TRAIN_OK;
}

static train_status_t check_one(const char *path, strings_t *lines)
{
    path_t trial_dir = path_parent(path);
    const char *name = path_base_name(path);
    strings_auto_t all = {0}, queued = {0};
    manifest_auto_t manifest = {0};
    TRY(checkpoint_list(trial_dir.text, &all));
    TRY(hook_queue_list(trial_dir.text, &queued));
    strings_sort_unique(&queued);
    bool is_newest = all.count && text_equals(all.all[all.count - 1], name);
    if (checkpoint_is_pinned(path))
        return FAIL(TRAIN_ERR_BUSY, "%.800s is pinned; run trainctl unpin first", path);
    if (checkpoint_is_borrowed(trial_dir.text, name))
        return FAIL(TRAIN_ERR_BUSY, "another trial still starts from %.800s", path);
    if (lock_is_held(trial_dir.text) && (is_newest || strings_contain(&queued, name)))
        return FAIL(TRAIN_ERR_BUSY, "%.800s %s", path,
                    is_newest ? "is what its running job would restart from"
                              : "waits for its --on-checkpoint");
    uint64_t bytes = 0;
    TRY(rm_survey(path, &bytes));
    manifest_load(path, &manifest);
    words_add(lines, "%s: next step %" PRId64 ", %s MB%s", path, manifest.next_step,
              number_brief((double)bytes / 1e6).text,
              !is_newest      ? ""
              : all.count > 1 ? ". It is the newest, so a resume would go further back"
                              : ". It is the only one, so a resume would start over");
    return TRAIN_OK;
}

static train_status_t check_all(const command_line_t *given, const strings_t *doomed,
                                strings_t *lines)
{
    for (size_t i = 0; i < doomed->count; i++)
        TRY(check_one(doomed->all[i], lines));
    return rm_check_dependents(given, doomed, lines);
}

int rm_single_checkpoints(const command_line_t *given)
{
    strings_auto_t doomed = {0}, lines = {0};
    train_status_t status = TRAIN_OK;
    FOR_EACH_ITEM (given->targets, index, target)
        status = status == TRAIN_OK ? find(given, json_string_value(target), &doomed) : status;
    strings_sort_unique(&doomed);
    if (status != TRAIN_OK || (status = check_all(given, &doomed, &lines)) != TRAIN_OK)
        return rm_refuse(status);
    int exit_status = rm_ask(
        given, &lines,
        path_format("Delete %zu checkpoint%s?", doomed.count, doomed.count == 1 ? "" : "s").text);
    if (exit_status)
        return exit_status;
    /* A job may have started while the question waited. */
    if ((status = check_all(given, &doomed, &lines)) != TRAIN_OK)
        return rm_refuse(status);
    for (size_t i = 0; i < doomed.count; i++) {
        const char *path = doomed.all[i];
        if (checkpoint_delete(path_parent(path).text, path_base_name(path)) == TRAIN_OK)
            say("deleted %s", path);
        else
            exit_status = complain(EXIT_BAD_TRIAL);
    }
    return exit_status;
}
