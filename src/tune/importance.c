/* An analysis of variance, over groups of trials with one value, or with neighbouring numbers.
 * Ranks stand in for scores, so that one diverged trial does not decide it. */
#include "tune/importance.h"

enum {
    MOST_BINS = 8
};

typedef struct item {
    double key, rank;
    const json_t *value;
} item_t;

static int compare_keys(const void *left, const void *right)
{
    double a = ((const item_t *)left)->key, b = ((const item_t *)right)->key;
    return (a > b) - (a < b);
}

/* Ranks are about their mean, and ties share theirs. Returns the sum of their squares. */
static double rank_by_key(item_t *items, size_t count)
{
    double squares = 0;
    qsort(items, count, sizeof *items, compare_keys);
    for (size_t first = 0, end = 0; first < count; first++) {
        if (first == end) {
            while (end < count && items[end].key == items[first].key)
                end++;
            for (size_t i = first; i < end; i++)
                items[i].rank = ((double)(first + end) - (double)count) / 2;
        }
        squares += items[first].rank * items[first].rank;
    }
    return squares;
}

static double key_of(const domain_t *domain, const json_t *value)
{
    if (domain_is_list(domain))
        FOR_EACH_ITEM (domain->values, index, option)
            if (json_equal(option, value))
                return (double)index;
    return json_number_value(value);
}

double domain_importance(const space_t *space, size_t domain, const scored_values_t *trials,
                         size_t count)
{
    AUTO_FREE item_t *items = memory_zeroed(count + 1, sizeof *items);
    if (!items)
        return NAN;
    for (size_t i = 0; i < count; i++)
        items[i] = (item_t){trials[i].merit, 0, json_array_get(trials[i].values, domain)};
    double total = rank_by_key(items, count), between = 0, groups = 0;
    for (size_t i = 0; i < count; i++)
        items[i].key = key_of(&space->all[domain], items[i].value);
    qsort(items, count, sizeof *items, compare_keys);

    double bins = fmin(fmax(floor(sqrt((double)count)), 2), MOST_BINS);
    size_t least = domain_is_list(&space->all[domain]) ? 1 : (size_t)ceil((double)count / bins);
    for (size_t first = 0, end = 0; first < count; first = end, groups++) {
        double sum = 0;
        while (end < count && (end - first < least || items[end].key == items[end - 1].key))
            sum += items[end++].rank;
        between += sum * sum / (double)(end - first);
    }
    if (groups < 2 || groups >= (double)count || total == 0)
        return NAN;
    return fmax(between - (groups - 1) * (total - between) / ((double)count - groups), 0) / total;
}
