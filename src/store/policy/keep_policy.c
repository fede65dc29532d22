#include "store/policy/keep_policy.h"

/* Best first; among equals, newest first. */
static int compare_merits(const void *left, const void *right)
{
    const kept_checkpoint_t *a = *(kept_checkpoint_t *const *)left,
                            *b = *(kept_checkpoint_t *const *)right;
    if (isnan(a->merit) != isnan(b->merit))
        return isnan(a->merit) ? 1 : -1;
    if (!isnan(a->merit) && a->merit != b->merit)
        return a->merit > b->merit ? -1 : 1;
    return a > b ? -1 : 1;
}

train_status_t keep_policy_choose(int64_t keep, bool is_ranked, kept_checkpoint_t *all,
                                  size_t count, bool *cannot_rank)
{
    AUTO_FREE kept_checkpoint_t **counted = memory_zeroed(count + 1, sizeof(kept_checkpoint_t *));
    if (!counted)
        return FAIL_MEMORY();
    size_t counted_count = 0;
    const kept_checkpoint_t *latest = NULL;
    for (size_t i = 0; i < count; i++) {
        all[i].goes = all[i].is_interim && !all[i].is_spared && i + 1 < count;
        all[i].merit = is_ranked ? all[i].merit : NAN;
        latest = all[i].is_interim ? latest : &all[i];
        if (all[i].is_counted && !all[i].is_interim)
            counted[counted_count++] = &all[i];
    }
    bool has_too_many = keep && counted_count > (size_t)keep;
    if (has_too_many)
        ARRAY_SORT(counted, counted_count, compare_merits);
    *cannot_rank = has_too_many && is_ranked && isnan(counted[0]->merit);
    for (size_t place = (size_t)keep; has_too_many && !*cannot_rank && place < counted_count;
         place++)
        counted[place]->goes = counted[place] != latest && !counted[place]->is_spared;
    return TRAIN_OK;
}
