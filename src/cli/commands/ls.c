#include "cli/catalog.h"
#include "tools/memory.h"

enum {
    METRICS_BY_DEFAULT = 3
};

typedef struct filter {
    path_t key;
    json_t *value;
    bool if_less, if_equal, if_greater;
    const char *annotations; /* see annotations_meant */
} filter_t;

static train_status_t parse_condition(const char *text, filter_t *condition)
{
    size_t key_length = strcspn(text, "<>=!"), length = strspn(text + key_length, "<>=!");
    path_t sign = path_format(" %.*s ", (int)length, text + key_length);
    const char *value = text + key_length + length;
    if (!key_length || !strstr(" = == != < <= > >= ", sign.text))
        return FAIL(TRAIN_ERR_SETTING,
                    "--where %s: expected KEY=VALUE, or one of != < <= > >=", text);
    while (key_length > 1 && text[key_length - 1] == ' ')
        key_length--;
    bool unequal = strchr(sign.text, '!');
    *condition = (filter_t){
        path_format("%.*s", (int)key_length, text), json_text(value + strspn(value, " ")),
        unequal || strchr(sign.text, '<'),          !unequal && strchr(sign.text, '='),
        unequal || strchr(sign.text, '>'),          NULL};
    return TRAIN_OK;
}

static bool holds(const filter_t *condition, const json_t *field)
{
    bool comparable =
        field && isnan(json_as_number(field)) == isnan(json_as_number(condition->value));
    if (!comparable)
        return condition->if_less && condition->if_greater;
    int order = compare_values(field, condition->value);
    return order < 0 ? condition->if_less : order ? condition->if_greater : condition->if_equal;
}

static train_status_t check_known(const catalog_t *catalog, const char *key)
{
    for (size_t i = 0; i < catalog->count; i++) {
        json_t *field = entry_field(&catalog->entries[i], key);
        json_decref(field);
        if (field)
            return TRAIN_OK;
    }
    return catalog->count ? FAIL(TRAIN_ERR_SETTING,
                                 "no trial has a column, parameter or metric named '%s'", key)
                          : TRAIN_OK;
}

/* "tags" or "notes", if the key means one of them. A parameter or metric of that name goes first.
 */
static const char *annotations_meant(const catalog_t *catalog, const char *key)
{
    const char *list = text_equals(key, "tag") || text_equals(key, "tags")     ? "tags"
                       : text_equals(key, "note") || text_equals(key, "notes") ? "notes"
                                                                               : NULL;
    return list && (!catalog->count || check_known(catalog, key) != TRAIN_OK) ? list : NULL;
}

/* A tag must be the text, and a note must hold it. */
static bool is_annotated(const entry_t *entry, const char *list, const char *text)
{
    FOR_EACH_ITEM (entry_annotations(entry, list), index, item)
        if (json_is_string(item) ? text_equals(json_string_value(item), text)
                                 : strcasestr(json_get_text(item, "text", ""), text) != NULL)
            return true;
    return false;
}

static train_status_t check_condition(const catalog_t *catalog, const char *text,
                                      filter_t *condition)
{
    TRY(parse_condition(text, condition));
    if (!(condition->annotations = annotations_meant(catalog, condition->key.text)))
        return check_known(catalog, condition->key.text);
    return condition->if_less == condition->if_greater
               ? TRAIN_OK
               : FAIL(TRAIN_ERR_SETTING, "--where %s: %s take only = and !=", text,
                      condition->annotations);
}

static bool entry_meets(const entry_t *entry, const filter_t *condition)
{
    if (condition->annotations)
        return is_annotated(entry, condition->annotations, json_string_value(condition->value))
               == condition->if_equal;
    json_auto_t *field = entry_field(entry, condition->key.text);
    return holds(condition, field);
}

/* Every condition is checked against all the trials, so that their order does not matter. */
static train_status_t filter(catalog_t *catalog, const json_t *texts)
{
    size_t count = json_array_size(texts), kept = 0;
    AUTO_FREE filter_t *conditions = or_die(memory_zeroed(count, sizeof *conditions));
    FOR_EACH_ITEM (texts, index, text)
        TRY(check_condition(catalog, json_string_value(text), &conditions[index]));
    for (size_t i = 0; i < catalog->count; i++) {
        size_t met = 0;
        while (met < count && entry_meets(&catalog->entries[i], &conditions[met]))
            met++;
        if (met == count)
            SWAP(catalog->entries[kept], catalog->entries[i]);
        kept += met == count;
    }
    while (catalog->count > kept)
        entry_close(&catalog->entries[--catalog->count]);
    return TRAIN_OK;
}

static train_status_t arrange(const command_line_t *given, catalog_t *catalog)
{
    const char *key = flag_text(given, "sort", "created");
    TRY(check_known(catalog, key));
    FOR_EACH_ITEM (flag_values(given, "metric"), index, text)
        TRY(check_known(catalog, json_string_value(text)));
    TRY(filter(catalog, flag_values(given, "where")));
    if (!flag_values(given, "sort") && !flag_values(given, "reverse"))
        return TRAIN_OK;
    AUTO_FREE json_t **keys = or_die(memory_zeroed(catalog->count, sizeof(json_t *)));
    for (size_t i = 0; i < catalog->count; i++)
        keys[i] = entry_field(&catalog->entries[i], key);
    catalog_sort(catalog, keys, flag_values(given, "reverse"));
    return TRAIN_OK;
}

static detail_t detail_needed(const command_line_t *given)
{
    static const char *const naming[] = {"metric", "where", "sort"};
    for (size_t i = 0; i < COUNT_OF(naming); i++)
        FOR_EACH_ITEM (flag_values(given, naming[i]), index, value)
            if (strstr(json_string_value(value), SYSTEM_PREFIX))
                return DETAIL_JSON;
    return flag_values(given, "json") ? DETAIL_JSON : DETAIL_TABLE;
}

static int run(const command_line_t *given)
{
    json_arena_install();
    catalog_t catalog = catalog_list(given, detail_needed(given));
    int exit_status = catalog.had_trouble ? EXIT_BAD_TRIAL : 0;
    if (arrange(given, &catalog) != TRAIN_OK) {
        exit_status = complain(EXIT_USAGE);
    } else if (flag_values(given, "json")) {
        print_json(listing_to_json(&catalog));
    } else {
        json_auto_t *metrics = json_incref(flag_values(given, "metric"));
        size_t needed = MAX(json_array_size(metrics), 1);
        if (!metrics)
            metrics = catalog_leading_metrics(&catalog, METRICS_BY_DEFAULT);
        listing_print(&catalog,
                      &(listing_t){metrics, needed, "last", flag_text(given, "sort", NULL),
                                   flag_values(given, "wide")});
    }
    /* The catalog is left for exit to free, which is far quicker when there are many trials. */
    return exit_status;
}

static const flag_t flags[] = {
    {"metric", "NAME", "Show this metric's last value. Repeats", 0},
    {"where", "CONDITION",
     "Keep those where, say, status=finished, 'lr<0.1', tag=best, or note=WORD for a note that has "
     "it. Repeats",
     0},
    {"sort", "KEY", "By a column, a parameter or a metric. Default: created", 0},
    {"reverse", NULL, "Greatest first", 0},
    WIDE_FLAG,
    JSON_FLAG,
    {0},
};

const command_t ls_command = {"ls", "[TRIAL]...", "List trials, with the parameters that differ",
                              flags, run};
