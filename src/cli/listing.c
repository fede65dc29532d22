#include "cli/catalog.h"
#include "formats/drawing.h"
#include "formats/text_table.h"
#include "tools/memory.h"

enum {
    MOST_PARAM_COLUMNS = 8
};

int compare_values(const json_t *a, const json_t *b)
{
    double x = json_as_number(a), y = json_as_number(b);
    if (!isnan(x) || !isnan(y))
        return isnan(x) ? 1 : isnan(y) ? -1 : (x > y) - (x < y);
    if (json_is_string(a) && json_is_string(b))
        return strcmp(json_string_value(a), json_string_value(b));
    return strcmp(json_brief(a).text, json_brief(b).text);
}

typedef struct ranked {
    entry_t entry;
    json_t *key;
    size_t place;
    int sign;
} ranked_t;

static int compare_ranked(const void *left, const void *right)
{
    const ranked_t *a = left, *b = right;
    int order = a->key && b->key ? a->sign * compare_values(a->key, b->key) : !a->key - !b->key;
    return order ? order : a->place < b->place ? -1 : 1;
}

void catalog_sort(catalog_t *catalog, json_t **keys, bool descending)
{
    AUTO_FREE ranked_t *ranked = or_die(memory_zeroed(catalog->count, sizeof *ranked));
    for (size_t i = 0; i < catalog->count; i++)
        ranked[i] = (ranked_t){catalog->entries[i],
                               text_equals(json_string_value(keys[i]), "NaN") ? NULL : keys[i], i,
                               descending ? -1 : 1};
    qsort(ranked, catalog->count, sizeof *ranked, compare_ranked);
    for (size_t i = 0; i < catalog->count; i++) {
        catalog->entries[i] = ranked[i].entry;
        json_decref(keys[i]);
    }
}

static void add_row(text_table_t *table, const entry_t *entry, const json_t *params,
                    const json_t *metrics, const char *point)
{
    const train_trial_info_t *info = &entry->trial->info;
    text_table_add(table, "%s", info->id);
    text_table_add(table, "%s",
                   json_brief(json_object_get(entry->trial->record.source, "experiment")).text);
    text_table_add(table, "%s",
                   json_brief(json_object_get(entry->trial->record.source, "name")).text);
    text_table_add(table, "%s", info->status);
    text_table_add(table, "%" PRId64, json_get_int(entry->overview, "steps", 0));
    text_table_add(table, "%s",
                   duration_brief(json_get_number(entry->overview, "time_total_s", 0)).text);
    FOR_EACH_ITEM (params, index, name)
        text_table_add(
            table, "%s",
            json_brief(json_object_get(entry->trial->params, json_string_value(name))).text);
    FOR_EACH_ITEM (metrics, index, name)
        text_table_add(
            table, "%s",
            json_brief(entry_metric(entry, json_string_value(name), index ? "last" : point)).text);
    text_table_end_row(table);
}

void listing_print(const catalog_t *catalog, const json_t *metrics, const char *point)
{
    text_table_auto_t table = text_table_start("llllr", "id|experiment|name|status|steps|time|");
    json_auto_t *params = catalog_differing_params(catalog);
    size_t hidden = json_array_size(params) - MIN(json_array_size(params), MOST_PARAM_COLUMNS);
    while (json_array_size(params) > MOST_PARAM_COLUMNS)
        json_array_remove(params, json_array_size(params) - 1);
    FOR_EACH_ITEM (params, index, name)
        text_table_add(&table, "%s", json_string_value(name));
    FOR_EACH_ITEM (metrics, index, name)
        text_table_add(&table, "%s", json_string_value(name));
    text_table_end_row(&table);
    for (size_t i = 0; i < catalog->count; i++)
        add_row(&table, &catalog->entries[i], params, metrics, point);

    buffer_auto_t text = {0};
    if (catalog->count)
        text_table_render(&table, "", &text);
    if (hidden)
        buffer_printf(&text, "%zu more parameters differ; --json has them all\n", hidden);
    print_raw(&text, 0);
}

json_t *listing_to_json(const catalog_t *catalog)
{
    json_t *list = or_die(json_array());
    for (size_t i = 0; i < catalog->count; i++)
        json_array_append_new(list, entry_to_json(&catalog->entries[i]));
    return list;
}
