#include "store/file_names.h"
#include "store/views/views.h"
#include "terminal/text_table.h"

#include <strings.h>

json_t *overview_load(const char *directory)
{
    json_t *overview = NULL;
    json_load_object(path_join(directory, OVERVIEW_FILE).text, &overview);
    return overview;
}

static bool ends_with_word(const char *name, const char *word)
{
    size_t start = strlen(name) - MIN(strlen(word), strlen(name));
    return !strcasecmp(name + start, word) && (!start || !is_alphanumeric(name[start - 1]));
}

train_direction_t metric_likely_direction(const trial_record_t *record, const char *name)
{
    static const char *const lower[] = {"loss", "error", "err", "perplexity", "mse", "rmse", "mae"};
    static const char *const higher[] = {"accuracy",  "acc",    "auc",   "f1",
                                         "precision", "recall", "reward"};
    train_direction_t direction = record_describe_metric(record, name).direction;
    for (size_t i = 0; !direction && i < COUNT_OF(lower); i++)
        direction = ends_with_word(name, lower[i]) ? TRAIN_LOWER_IS_BETTER : direction;
    for (size_t i = 0; !direction && i < COUNT_OF(higher); i++)
        direction = ends_with_word(name, higher[i]) ? TRAIN_HIGHER_IS_BETTER : direction;
    return direction;
}

static void add_point(text_table_t *table, const json_t *metric, const char *key)
{
    text_table_add(table, "%s", number_brief(json_as_number(json_object_get(metric, key))).text);
    text_table_add(table, "%" PRId64, json_get_int(metric, path_format("%s_step", key).text, -1));
}

static void add_metric(text_table_t *table, const trial_record_t *record, const char *name,
                       const json_t *metric)
{
    const char *unit = record_describe_metric(record, name).unit;
    train_direction_t direction = metric_likely_direction(record, name);
    text_table_add(table, "%s%s%s%s", name, *unit ? " (" : "", unit, *unit ? ")" : "");
    add_point(table, metric, "last");
    if (direction)
        add_point(table, metric, direction == TRAIN_HIGHER_IS_BETTER ? "max" : "min");
    else
        text_table_add(table, "%s to %s",
                       number_brief(json_as_number(json_object_get(metric, "min"))).text,
                       number_brief(json_as_number(json_object_get(metric, "max"))).text);
    text_table_end_row(table);
}

void overview_append_table(buffer_t *out, const json_t *overview, const trial_record_t *record,
                           size_t most, bool with_system)
{
    text_table_auto_t table = text_table_start("lrrrr", "metric|last|step|best, or range|step|");
    text_table_end_row(&table);
    size_t count = 0;
    /* The program's own first, though readings may have been logged before them. */
    for (int pass = 0; pass < (with_system ? 2 : 1); pass++)
        FOR_EACH_MEMBER (json_object_get(overview, "metrics"), name, metric)
            if (text_starts_with(name, SYSTEM_PREFIX) == (pass == 1) && count++ < most)
                add_metric(&table, record, name, metric);
    if (count)
        text_table_render(&table, "  ", out);
    if (count > most)
        buffer_printf(out, "  and %zu more\n", count - most);
}
