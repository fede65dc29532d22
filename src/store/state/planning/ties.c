#include "store/state/planning/ties.h"

#include "base/random.h"
#include "formats/crc32c.h"

static int compare_memory(const added_tensor_t *a, const added_tensor_t *b)
{
    int order = memcmp(&a->memory, &b->memory, sizeof a->memory);
    order = order ? order : (int)a->entry.dtype - (int)b->entry.dtype;
    order = order ? order : a->entry.is_resume_only - b->entry.is_resume_only;
    order = order ? order : a->is_fenced - b->is_fenced;
    order = order ? order : box_compare(&a->entry.box, &b->entry.box);
    return order ? order : box_compare(&a->entry.whole, &b->entry.whole);
}

static int compare_candidates(const void *left, const void *right)
{
    const added_tensor_t *a = *(const added_tensor_t *const *)left,
                         *b = *(const added_tensor_t *const *)right;
    int order = compare_memory(a, b);
    return order ? order : strcmp(a->entry.name, b->entry.name);
}

static train_status_t tie(untied_t *untied, const char *later, const char *first)
{
    uint64_t seed =
        (uint64_t)crc32c(0, later, strlen(later)) << 32 | crc32c(0, first, strlen(first));
    untied->sum ^= (int64_t)random_next(&seed);
    return json_object_set_new(untied->ties, later, json_string(first)) ? FAIL_MEMORY() : TRAIN_OK;
}

train_status_t tensors_untie(const tensor_list_t *tensors, untied_t *untied)
{
    AUTO_FREE const added_tensor_t **sorted =
        memory_zeroed(tensors->count + 1, sizeof(const added_tensor_t *));
    if (!sorted || !(untied->ties = json_object())
        || !ARRAY_RESERVE(untied->tensors.all, untied->tensors.capacity, tensors->count + 1))
        return FAIL_MEMORY();
    size_t count = 0;
    for (size_t i = 0; i < tensors->count; i++)
        if (tensors->all[i].entry.bytes && !tensors->all[i].entry.is_per_rank)
            sorted[count++] = &tensors->all[i];
    qsort((void *)sorted, count, sizeof(const added_tensor_t *), compare_candidates);
    for (size_t first = 0, i = 1; i < count; i++) {
        if (compare_memory(sorted[first], sorted[i]) != 0)
            first = i;
        else
            TRY(tie(untied, sorted[i]->entry.name, sorted[first]->entry.name));
    }
    for (size_t i = 0; i < tensors->count; i++)
        if (!json_object_get(untied->ties, tensors->all[i].entry.name))
            untied->tensors.all[untied->tensors.count++] = tensors->all[i];
    return TRAIN_OK;
}

void untied_free(untied_t *untied)
{
    free(untied->tensors.all);
    json_decref(untied->ties);
}
