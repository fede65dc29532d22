#include "store/checkpoint/marks.h"

static train_status_t add_mark(manifest_t *manifest, mark_t mark, char *const *names)
{
    if (!ARRAY_RESERVE(manifest->marks.all, manifest->marks.capacity, manifest->marks.count + 1))
        return FAIL_MEMORY();
    mark_t *added = &manifest->marks.all[manifest->marks.count++];
    *added = (mark_t){json_incref(mark.source), mark.kind, mark.checkpoint, mark.step, {0}};
    return strings_add_all(&added->names, names) ? TRAIN_OK : FAIL_MEMORY();
}

static size_t count_within(const strings_t *names, const strings_t *set)
{
    size_t count = 0;
    for (size_t i = 0; i < names->count; i++)
        count += strings_contain(set, names->all[i]);
    return count;
}

/* For a mark of the checkpoint before. Those of losses are made afresh. */
static bool still_holds(const mark_t *mark, const manifest_t *manifest, const mark_facts_t *facts)
{
    if (mark->kind == MARK_BEFORE_LOSS || !store_find(facts->store, mark->checkpoint))
        return false;
    if (mark->kind == MARK_BEFORE_NANS)
        return count_within(&mark->names, &manifest->nan_tensors);
    /* A newer one has them all, unless it merely holds what a run began them with. */
    return mark->kind != MARK_UNREAD || facts->previous->next_step <= mark->step
           || !mark->names.count || count_within(&mark->names, facts->unread) < mark->names.count;
}

static train_status_t mark_previous(manifest_t *manifest, const mark_facts_t *facts,
                                    const strings_t *new_nans)
{
    const manifest_t *previous = facts->previous;
    for (size_t i = 0; i < previous->marks.count; i++)
        if (still_holds(&previous->marks.all[i], manifest, facts))
            TRY(add_mark(manifest, previous->marks.all[i], previous->marks.all[i].names.all));
    mark_t mark = {.checkpoint = facts->previous_number, .step = facts->previous_step};
    mark.kind = MARK_BEFORE_NANS;
    TRY(new_nans->count ? add_mark(manifest, mark, new_nans->all) : TRAIN_OK);
    mark.kind = MARK_UNREAD;
    TRY(facts->unread->count ? add_mark(manifest, mark, facts->unread->all) : TRAIN_OK);
    mark.kind = MARK_BEFORE_FLAW;
    return manifest->flaw && !previous->flaw ? add_mark(manifest, mark, NULL) : TRAIN_OK;
}

train_status_t marks_make(manifest_t *manifest, const mark_facts_t *facts, strings_t *new_nans)
{
    for (size_t i = 0; i < manifest->nan_tensors.count; i++)
        if (!strings_contain(&facts->previous->nan_tensors, manifest->nan_tensors.all[i])
            && !strings_add(new_nans, "%s", manifest->nan_tensors.all[i]))
            return FAIL_MEMORY();
    TRY(facts->previous_number >= 0 ? mark_previous(manifest, facts, new_nans) : TRAIN_OK);
    for (size_t i = 0; i < facts->loss_count; i++) {
        const bad_loss_t *loss = &facts->losses[i];
        mark_t mark = {NULL, MARK_BEFORE_LOSS, loss->last_before, loss->since_step, {0}};
        /* The rows may be ahead of a save in the background. */
        if (manifest->next_step > loss->since_step)
            TRY(add_mark(manifest, mark, (char *[]){(char *)loss->name, NULL}));
    }
    mark_t interim = {NULL, MARK_INTERIM, facts->number, manifest->next_step, {0}};
    return manifest->is_interim ? add_mark(manifest, interim, NULL) : TRAIN_OK;
}

#define FOR_EACH_MARK(manifest, mark) \
    for (const mark_t *(mark) = (manifest)->marks.all; \
         (mark) && (mark) < (manifest)->marks.all + (manifest)->marks.count; (mark)++)

const mark_t *marks_find_sparing(const manifest_t *manifest, int64_t checkpoint)
{
    FOR_EACH_MARK (manifest, mark)
        if (mark->checkpoint == checkpoint && mark->kind != MARK_INTERIM)
            return mark;
    return NULL;
}

bool marks_call_interim(const manifest_t *manifest, int64_t checkpoint)
{
    FOR_EACH_MARK (manifest, mark)
        if (mark->checkpoint == checkpoint && mark->kind == MARK_INTERIM)
            return true;
    return false;
}

const mark_t *marks_find_nans(const manifest_t *manifest, const char *name)
{
    const mark_t *latest = NULL;
    FOR_EACH_MARK (manifest, mark)
        if (mark->kind == MARK_BEFORE_NANS && strings_contain(&mark->names, name))
            latest = mark;
    return latest;
}

const mark_t *marks_find_loss(const manifest_t *manifest, const char *name, int64_t since_step)
{
    FOR_EACH_MARK (manifest, mark)
        if (mark->kind == MARK_BEFORE_LOSS && mark->step == since_step
            && strings_contain(&mark->names, name))
            return mark;
    return NULL;
}

const mark_t *marks_find_last_sound(const manifest_t *manifest)
{
    const mark_t *oldest = NULL;
    FOR_EACH_MARK (manifest, mark)
        if ((mark->kind == MARK_BEFORE_NANS || mark->kind == MARK_BEFORE_LOSS)
            && mark->checkpoint >= 0 && (!oldest || mark->checkpoint < oldest->checkpoint))
            oldest = mark;
    return oldest;
}

path_t mark_describe(const mark_t *mark)
{
    brief_list_t names = strings_brief(&mark->names);
    switch (mark->kind) {
    case MARK_BEFORE_NANS:
        return path_format("the last before NaNs in %s", names.text);
    case MARK_BEFORE_LOSS:
        return path_format("the last before %s stopped being finite, in step %" PRId64, names.text,
                           mark->step);
    case MARK_UNREAD:
        return path_format("a later run did not restore %s from it", names.text);
    case MARK_BEFORE_FLAW:
        return path_format("the last before a flawed one");
    default:
        return path_format("a later version of libtrain has marked it");
    }
}
