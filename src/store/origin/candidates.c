#include "store/origin/candidates.h"

#include "store/checkpoint/checkpoint.h"
#include "store/file_names.h"

static const field_t fields[] = {
    {FIELD(candidates_t, snapshot)},         {FIELD(candidates_t, own_dir)},
    {FIELD(candidates_t, parent_dir)},       {FIELD(candidates_t, own)},
    {FIELD(candidates_t, borrowed)},         {FIELD(candidates_t, restarts_steps)},
    {FIELD(candidates_t, are_bare_weights)}, {FIELD(candidates_t, rules)},
    {FIELD(candidates_t, why_not_afresh)},   {0},
};
static const schema_t schema = {sizeof(candidates_t), fields};

/* The parent's checkpoint, and before it any that may stand in for it. */
static train_status_t list_borrowed(candidates_t *candidates, const parent_t *parent,
                                    const char *source)
{
    strings_t *names = &candidates->borrowed;
    if (!path_exists(path_join(source, MANIFEST_FILE).text) && (!parent || parent->next_step < 0)) {
        candidates->are_bare_weights = true;
        if (!candidates->restarts_steps || path_exists(path_join(source, TRIAL_FILE).text))
            return TRAIN_OK;
    }
    /* A trial with checkpoints of its own must not depend on being able to read its parent's. */
    if (candidates->are_bare_weights || !parent || !parent->is_newest || candidates->own.count)
        return strings_add(names, "%s", path_base_name(source)) ? TRAIN_OK : FAIL_MEMORY();
    TRY(checkpoint_list(candidates->parent_dir, names));
    while (names->count && !text_equals(names->all[names->count - 1], path_base_name(source)))
        free(strings_take_last(names));
    return TRAIN_OK;
}

train_status_t candidates_list(candidates_t *candidates, const char *trial_dir,
                               const trial_record_t *record)
{
    const char *source = record_parent_checkpoint(record);
    TRY(string_assign(&candidates->own_dir, trial_dir));
    TRY(checkpoint_list(trial_dir, &candidates->own));
    if (!source)
        return TRAIN_OK;
    const char *flag = record->init_from ? "--init-from" : "--from-checkpoint";
    bool is_there = path_exists(source);
    candidates->restarts_steps = record->init_from;
    if (record->parent && record->parent->rules)
        TRY(json_assign(&candidates->rules, json_deep_copy(record->parent->rules)));
    TRY(string_assign(&candidates->parent_dir, path_parent(source).text));
    TRY(string_assign(
        &candidates->why_not_afresh,
        is_there ? path_format("%s: %s holds no whole checkpoint", flag, source).text
                 : path_format("%s: the trial starts from %s, which has been deleted, or which %s "
                               "does not see",
                               flag, source, host_name().text)
                       .text));
    return is_there ? list_borrowed(candidates, record->parent, source) : TRAIN_OK;
}

train_status_t candidates_share(candidates_t *candidates, const team_t *team)
{
    json_auto_t *told = team->rank ? NULL : schema_to_json(&schema, candidates);
    TRY(team_broadcast_json(team, &told));
    return team_agree(team, team->rank ? schema_read(&schema, candidates, told) : TRAIN_OK);
}

void candidates_clear(candidates_t *candidates)
{
    schema_clear(&schema, candidates);
}

candidate_t candidates_take(candidates_t *candidates)
{
    bool is_own = candidates->own.count;
    if (!candidates_count(candidates))
        return (candidate_t){.is_own = true};
    if (candidates->snapshot) {
        candidate_t snapshot = {path_format("%s", candidates->snapshot), true, true, true};
        string_assign(&candidates->snapshot, NULL);
        return snapshot;
    }
    AUTO_FREE char *name = strings_take_last(is_own ? &candidates->own : &candidates->borrowed);
    return (candidate_t){path_join(is_own ? candidates->own_dir : candidates->parent_dir, name),
                         is_own, is_own || !candidates->are_bare_weights, false};
}
