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

/* The place of the oldest among the newest `wanted` that are not interim. */
static size_t find_first_of_last(const kept_checkpoint_t *all, size_t count, int64_t wanted)
{
    while (count && wanted)
        wanted -= !all[--count].is_interim;
    return count;
}

train_status_t keep_policy_choose(keep_rule_t rule, kept_checkpoint_t *all, size_t count,
                                  bool *cannot_rank)
{
    AUTO_FREE kept_checkpoint_t **counted = memory_zeroed(count + 1, sizeof(kept_checkpoint_t *));
    if (!counted)
        return FAIL_MEMORY();
    size_t counted_count = 0;
    for (size_t i = 0; i < count; i++) {
        all[i].goes = all[i].is_interim && !all[i].is_spared && i + 1 < count;
        all[i].merit = rule.is_ranked ? all[i].merit : NAN;
        if (all[i].is_counted && !all[i].is_interim)
            counted[counted_count++] = &all[i];
    }
    bool has_too_many = rule.keep && counted_count > (size_t)rule.keep;
    if (has_too_many)
        ARRAY_SORT(counted, counted_count, compare_merits);
    *cannot_rank = has_too_many && rule.is_ranked && isnan(counted[0]->merit);
    const kept_checkpoint_t *last = all + find_first_of_last(all, count, MAX(rule.last, 1));
    for (size_t place = (size_t)rule.keep; has_too_many && !*cannot_rank && place < counted_count;
         place++)
        counted[place]->goes = counted[place] < last && !counted[place]->is_spared;
    return TRAIN_OK;
}
