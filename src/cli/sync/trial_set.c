#include "cli/sync/trial_set.h"

#include "cli/catalog.h"
#include "cli/sync/sweep_run.h"
#include "store/record/lock.h"
#include "tools/memory.h"

/* A refusal may come of a race with another sync, and a missing file may be put back by its job. */
enum {
    MOST_FAILURES_IN_A_ROW = 4
};

static void ignore_message(const char *line, void *user)
{
    (void)line, (void)user;
}

static bool names_one_trial(const catalog_t *catalog, const char *target)
{
    path_t path = path_absolute(target);
    for (size_t i = 0; i < catalog->count; i++) {
        const train_trial_info_t *info = &catalog->entries[i].trial->info;
        if (text_equals(info->directory, path.text) || text_starts_with(info->id, target)
            || text_equals(path_base_name(info->directory), target)
            || (text_equals(info->name, target) && !text_equals(info->experiment, target)))
            return true;
    }
    return false;
}

void trial_set_find(trial_set_t *set)
{
    bool is_first = !set->known;
    train_set_message_handler(is_first ? NULL : ignore_message, NULL);
    catalog_auto_t catalog = catalog_open(set->given, false);
    train_set_message_handler(NULL, NULL);
    if (is_first) {
        set->known = or_die(json_object());
        set->stale_sweeps = or_die(json_object());
        set->had_trouble = catalog.had_trouble;
        set->may_grow = !json_array_size(set->given->targets);
        FOR_EACH_ITEM (set->given->targets, index, target)
            set->may_grow |= !names_one_trial(&catalog, json_string_value(target));
    }
    for (size_t i = 0; i < catalog.count; i++) {
        const char *directory = catalog.entries[i].trial->info.directory;
        if (json_object_get(set->known, directory))
            continue;
        json_object_set_new_nocheck(set->known, directory, json_true());
        ARRAY_NEED(set->members, set->capacity, set->count + 1);
        set->members[set->count++].sync.directory = or_die(string_copy(directory));
    }
}

void trial_set_free(trial_set_t *set)
{
    for (size_t i = 0; i < set->count; i++) {
        trial_sync_free(&set->members[i].sync);
        free(set->members[i].announced_run);
    }
    free(set->members);
    json_decref(set->known);
    json_decref(set->stale_sweeps);
}

static void announce(member_t *member, const server_t *server)
{
    const trial_sync_t *sync = &member->sync;
    if (!member->is_done && text_equals(member->announced_run, sync->run.id))
        return;
    buffer_t line = {0};
    buffer_printf(&line, "%s: ", path_base_name(sync->directory));
    if (member->is_done)
        buffer_printf(&line, "sent %" PRIu64 " point%s to ", sync->sent,
                      sync->sent == 1 ? "" : "s");
    else
        buffer_append_text(&line, "following, at ");
    buffer_append_text(&line, run_url(server, &sync->run).text);
    print_lines(&line);
    string_assign(&member->announced_run, sync->run.id);
}

static bool is_about_server(train_status_t status)
{
    return status == TRAIN_ERR_UNAVAILABLE || status == TRAIN_ERR_SETTING;
}

static train_status_t update_member(trial_set_t *set, member_t *member, bool is_last)
{
    trial_sync_t *sync = &member->sync;
    bool changed, was_running = sync->stamp && sync->trial->status == TRIAL_RUNNING;
    uint64_t sent_before = sync->sent;
    train_status_t status = trial_sync_update(sync, &set->destination, is_last, &changed);
    set->progress += changed || sync->sent > sent_before;
    if (status == TRAIN_ERR_BUSY || is_about_server(status))
        return status;
    if (status != TRAIN_OK) {
        if (status != TRAIN_ERR_ARGUMENT && ++member->failures < MOST_FAILURES_IN_A_ROW)
            return TRAIN_ERR_STATE;
        say("%s was not sent: %s", sync->directory, train_last_error());
        member->is_done = set->had_trouble = true;
        return TRAIN_OK;
    }
    member->failures = 0;
    member->is_done = is_last;
    if (changed && sync->parent_id && !(was_running && sync->trial->status == TRIAL_RUNNING))
        json_object_set_new_nocheck(set->stale_sweeps, sweep_directory_of(sync->trial).text,
                                    json_text(sync->trial->info.experiment));
    if (is_last || sync->trial->status == TRIAL_RUNNING)
        announce(member, set->destination.server);
    return TRAIN_OK;
}

static train_status_t update_sweeps(trial_set_t *set)
{
    json_auto_t *sweeps = or_die(json_copy(set->stale_sweeps));
    FOR_EACH_MEMBER (sweeps, directory, experiment) {
        train_status_t status = *directory ? sweep_run_update(&set->destination, directory,
                                                              json_string_value(experiment))
                                           : TRAIN_OK;
        if (status == TRAIN_ERR_BUSY || is_about_server(status))
            return status;
        if (status != TRAIN_OK)
            say("%s was not sent: %s", directory, train_last_error());
        set->had_trouble |= status != TRAIN_OK;
        json_object_del(set->stale_sweeps, directory);
    }
    return TRAIN_OK;
}

train_status_t trial_set_update(trial_set_t *set, bool is_last)
{
    saved_error_t postponed = {0};
    for (size_t k = 0; k < set->count; k++) {
        size_t i = (set->first + k) % set->count;
        train_status_t status =
            set->members[i].is_done ? TRAIN_OK : update_member(set, &set->members[i], is_last);
        if (is_about_server(status)) {
            set->first = i + 1;
            return status;
        }
        if (status != TRAIN_OK)
            postponed = error_save(status);
    }
    TRY(update_sweeps(set));
    return error_restore(&postponed);
}

bool trial_set_has_ended(const trial_set_t *set)
{
    for (size_t i = 0; i < set->count; i++) {
        const member_t *member = &set->members[i];
        if (member->is_done)
            continue;
        if (!member->sync.trial || member->sync.trial->status == TRIAL_RUNNING)
            return false;
        if (set->may_grow && member->sync.parent_id
            && lock_is_held(sweep_directory_of(member->sync.trial).text))
            return false;
    }
    return true;
}
