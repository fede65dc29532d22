#include "data_order/skips.h"

static const field_t fields[] = {
    {FIELD(skip_t, first), .always = true}, {FIELD(skip_t, count)}, {0}};
const schema_t skip_schema = {sizeof(skip_t), fields};

int64_t skips_data_step(const skips_t *skips, int64_t step)
{
    for (size_t i = 0; i < skips->count && skips->all[i].first <= step; i++)
        if (__builtin_add_overflow(step, MAX(skips->all[i].count, 0), &step))
            return INT64_MAX;
    return step;
}

train_status_t skips_add(skips_t *skips, int64_t first_step, int64_t count)
{
    int64_t first = skips_data_step(skips, first_step),
            last = skips_data_step(skips, first_step + count - 1);
    if (!ARRAY_RESERVE(skips->all, skips->capacity, skips->count + 1))
        return FAIL_MEMORY();
    size_t place = 0;
    while (place < skips->count && skips->all[place].first < first)
        place++;
    size_t end = place;
    for (; end < skips->count && skips->all[end].first < last; end++)
        schema_clear(&skip_schema, &skips->all[end]);
    memmove(skips->all + place + 1, skips->all + end, (skips->count - end) * sizeof(skip_t));
    skips->all[place] = (skip_t){NULL, first, last - first + 1};
    skips->count = skips->count + 1 - (end - place);
    return TRAIN_OK;
}

train_status_t skips_copy(skips_t *skips, const skips_t *from)
{
    if (!ARRAY_RESERVE(skips->all, skips->capacity, from->count + 1))
        return FAIL_MEMORY();
    while (skips->count)
        schema_clear(&skip_schema, &skips->all[--skips->count]);
    for (; skips->count < from->count; skips->count++)
        skips->all[skips->count] =
            (skip_t){NULL, from->all[skips->count].first, from->all[skips->count].count};
    return TRAIN_OK;
}
