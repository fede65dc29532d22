#include "store/policy/metric_watch.h"

static int compare_values(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double recent_median(const metric_watch_t *watch)
{
    double sorted[WATCHED_VALUES];
    size_t count = watch->recent_count;
    memcpy(sorted, watch->recent, sizeof sorted);
    qsort(sorted, count, sizeof *sorted, compare_values);
    return sorted[(count - 1) / 2] / 2 + sorted[count / 2] / 2;
}

/* NaN for none, which no value exceeds. A multiple of a median that is not positive means nothing.
 */
static double limit_of(const metric_watch_t *watch)
{
    const guard_rule_t *rule = &watch->rule;
    if (!rule->is_multiple)
        return rule->sign ? rule->bound : NAN;
    double median = watch->recent_count >= LEAST_WATCHED_VALUES ? recent_median(watch) : 0;
    return median > 0 ? rule->bound * median : NAN;
}

static void remember(metric_watch_t *watch, double value)
{
    if (watch->recent_count == WATCHED_VALUES)
        memmove(watch->recent, watch->recent + 1, --watch->recent_count * sizeof value);
    watch->recent[watch->recent_count++] = value;
}

bool metric_watch_exceeds(metric_watch_t *watch, double value, double *limit)
{
    const guard_rule_t *rule = &watch->rule;
    *limit = limit_of(watch);
    if ((rule->sign == '>' ? value > *limit : value < *limit)
        || (rule->is_inclusive && value == *limit))
        return true;
    if (rule->is_multiple)
        remember(watch, value);
    return false;
}

json_t *metric_watch_save(const metric_watch_t *watch)
{
    json_t *saved = json_array();
    for (size_t i = 0; i < watch->recent_count; i++)
        json_array_append_new(saved, json_real(watch->recent[i]));
    return saved;
}

void metric_watch_restore(metric_watch_t *watch, const json_t *saved)
{
    watch->recent_count = 0;
    FOR_EACH_ITEM (saved, index, value)
        if (isfinite(json_as_number(value)))
            remember(watch, json_as_number(value));
}
