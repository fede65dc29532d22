#include "cli/catalog.h"
#include "terminal/drawing.h"
#include "terminal/text_table.h"
#include "tools/memory.h"

/* The parameters follow, then the metrics, and last the tags. */
enum {
    COLUMN_ID,
    COLUMN_EXPERIMENT,
    COLUMN_NAME,
    COLUMN_STATUS,
    COLUMN_STEPS,
    COLUMN_TIME,
    FIRST_PARAM_COLUMN
};

enum {
    MOST_PARAM_COLUMNS = 8, /* off a terminal, which is otherwise the limit */
    LEAST_CUT_WIDTH = 12,
    MOST_HIDDEN_NAMED = 3
};

typedef struct layout {
    const catalog_t *catalog;
    const listing_t *listing;
    strings_t headings;
    size_t first_metric, tags_column; /* the second is past the end if no trial has tags */
    bool has_one_experiment, has_unread;
    size_t *least_widths; /* a number is never cut */
    text_table_t table;
} layout_t;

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

static void add_tags(text_table_t *table, const entry_t *entry)
{
    buffer_auto_t text = {0};
    FOR_EACH_ITEM (entry_annotations(entry, "tags"), index, tag)
        buffer_printf(&text, "%s%s", index ? "," : "", json_string_value(tag));
    text_table_add_text(table, text.size ? buffer_text(&text) : "-");
}

static void add_value(layout_t *layout, const json_t *value, bool is_unread)
{
    brief_json_t brief = json_brief(value);
    size_t *least = &layout->least_widths[layout->table.column];
    if (json_is_number(value))
        *least = MAX(*least, strlen(brief.text) + is_unread);
    bool is_whole = layout->listing->is_wide && json_is_string(value);
    const char *text = is_whole ? json_string_value(value) : brief.text;
    AUTO_FREE char *marked = is_unread ? or_die(string_format(UNREAD_MARK "%s", text)) : NULL;
    text_table_add_text(&layout->table, marked ? marked : text);
    layout->has_unread |= is_unread;
}

static void add_row(layout_t *layout, const entry_t *entry)
{
    text_table_t *table = &layout->table;
    const train_trial_t *trial = entry->trial;
    char steps[NUMBER_ROOM];
    *number_format_int(steps, json_get_int(entry->overview, "steps", 0)) = '\0';
    text_table_add_text(table, trial->info.id);
    add_value(layout, json_object_get(trial->record.source, "experiment"), false);
    add_value(layout, json_object_get(trial->record.source, "name"), false);
    text_table_add_text(table, trial->info.status);
    text_table_add_text(table, steps);
    text_table_add_text(table,
                        duration_brief(json_get_number(entry->overview, "time_total_s", 0)).text);
    for (size_t column = FIRST_PARAM_COLUMN; column < layout->tags_column; column++) {
        const char *name = layout->headings.all[column];
        const char *point = column == layout->first_metric ? layout->listing->point : "last";
        json_t *value = column < layout->first_metric ? json_object_get(trial->params, name)
                                                      : entry_metric(entry, name, point);
        add_value(layout, value,
                  column < layout->first_metric && value && record_is_unread(&trial->record, name));
    }
    if (layout->tags_column < layout->headings.count)
        add_tags(table, entry);
    text_table_end_row(table);
}

static void choose_columns(layout_t *layout, const json_t *params, size_t most_params)
{
    static char *const fixed[] = {"id", "experiment", "name", "status", "steps", "time", NULL};
    const catalog_t *catalog = layout->catalog;
    if (!strings_add_all(&layout->headings, fixed))
        or_die(NULL);
    for (size_t i = 0; i < MIN(json_array_size(params), most_params); i++)
        words_add(&layout->headings, "%s", json_string_value(json_array_get(params, i)));
    layout->first_metric = layout->headings.count;
    FOR_EACH_ITEM (layout->listing->metrics, index, name)
        words_add(&layout->headings, "%s", json_string_value(name));
    layout->tags_column = layout->headings.count;
    bool has_tags = false;
    layout->has_one_experiment = true;
    for (size_t i = 0; i < catalog->count; i++) {
        has_tags |= json_array_size(entry_annotations(&catalog->entries[i], "tags")) > 0;
        layout->has_one_experiment &= text_equals(catalog->entries[i].trial->info.experiment,
                                                  catalog->entries[0].trial->info.experiment);
    }
    if (has_tags)
        words_add(&layout->headings, "tags");
}

/* In the order in which columns get room. */
typedef enum need {
    NEED_MOST,
    NEED_STATUS,
    NEED_NAME,
    NEED_PARAM,
    NEED_LABEL,
    NEED_STEPS,
    NEED_LITTLE,
    NEED_NONE
} need_t;

static need_t need_of(const layout_t *layout, size_t column)
{
    static const need_t fixed[] = {[COLUMN_ID] = NEED_MOST,     [COLUMN_EXPERIMENT] = NEED_LABEL,
                                   [COLUMN_NAME] = NEED_NAME,   [COLUMN_STATUS] = NEED_STATUS,
                                   [COLUMN_STEPS] = NEED_STEPS, [COLUMN_TIME] = NEED_LITTLE};
    if (text_equals(layout->headings.all[column], layout->listing->sort_key))
        return NEED_MOST;
    if (column == COLUMN_EXPERIMENT && layout->has_one_experiment)
        return NEED_NONE;
    if (column < layout->first_metric)
        return column < FIRST_PARAM_COLUMN ? fixed[column] : NEED_PARAM;
    if (column == layout->tags_column)
        return NEED_LABEL;
    return column - layout->first_metric < layout->listing->needed_metrics ? NEED_MOST
                                                                           : NEED_LITTLE;
}

/* Gives each of the columns that are needed so much the width that it has in `wanted`. */
static void give_room(layout_t *layout, need_t need, const size_t *wanted, size_t *room)
{
    size_t *widths = layout->table.widths;
    for (size_t column = 0; column < layout->headings.count; column++) {
        if (need_of(layout, column) == need && wanted[column] + TEXT_TABLE_GAP <= *room) {
            widths[column] = wanted[column];
            *room -= wanted[column] + TEXT_TABLE_GAP;
        }
    }
}

/* What tells the trials apart comes first, cut short if it must be. It is made whole again before
 * the columns of little use get any room. */
static void fit(layout_t *layout, size_t columns)
{
    size_t count = layout->headings.count, room = columns + TEXT_TABLE_GAP;
    size_t *widths = layout->table.widths, *least = layout->least_widths;
    AUTO_FREE size_t *whole = or_die(memory_zeroed(count, sizeof *whole));
    for (size_t column = 0; column < count; column++) {
        SWAP(whole[column], widths[column]);
        least[column] = MIN(whole[column], MAX(least[column], LEAST_CUT_WIDTH));
    }
    for (need_t need = NEED_MOST; need < NEED_LITTLE; need++)
        give_room(layout, need, least, &room);
    for (size_t before = 0; room != before;) {
        before = room;
        for (size_t column = 0; column < count && room; column++) {
            bool grows = widths[column] && widths[column] < whole[column];
            widths[column] += grows;
            room -= grows;
        }
    }
    give_room(layout, NEED_LITTLE, whole, &room);
    give_room(layout, NEED_NONE, whole, &room);
}

/* Parameters first, since a reader would otherwise take them to be the same. */
static void append_hidden(const layout_t *layout, size_t columns, buffer_t *out)
{
    buffer_auto_t line = {0}, names = {0};
    size_t count = layout->headings.count, hidden = 0, named = 0;
    const char *ending = "; see --wide";
    for (size_t i = 0; i < count; i++) {
        size_t column = (i + FIRST_PARAM_COLUMN) % count;
        const char *name = layout->headings.all[column];
        if (layout->table.widths[column] || need_of(layout, column) == NEED_NONE)
            continue;
        buffer_append_text(&names, hidden ? ", " : "");
        buffer_append_printable(&names, name, strlen(name));
        if (hidden++ < MOST_HIDDEN_NAMED
            && text_width(buffer_text(&names), names.size) + strlen("not shown:  and 999 more")
                       + strlen(ending)
                   <= columns) {
            buffer_clear(&line);
            buffer_append_text(&line, buffer_text(&names));
            named = hidden;
        }
    }
    if (named < hidden)
        buffer_printf(&line, "%s%zu more", named ? " and " : "", hidden - named);
    if (hidden)
        buffer_printf(out, "not shown: %s%s\n", buffer_text(&line), ending);
}

void listing_print(const catalog_t *catalog, const listing_t *listing)
{
    if (!catalog->count)
        return;
    size_t columns = listing->is_wide ? 0 : output_columns();
    size_t most_params = columns || listing->is_wide ? SIZE_MAX : MOST_PARAM_COLUMNS;
    json_auto_t *params = catalog_differing_params(catalog);
    layout_t layout = {catalog, listing, .table = text_table_start("llllr", "")};
    choose_columns(&layout, params, most_params);
    layout.least_widths = or_die(memory_zeroed(layout.headings.count, sizeof(size_t)));
    for (size_t column = 0; column < layout.headings.count; column++)
        text_table_add_text(&layout.table, layout.headings.all[column]);
    text_table_end_row(&layout.table);
    for (size_t i = 0; i < catalog->count; i++)
        add_row(&layout, &catalog->entries[i]);
    if (layout.table.cells.failed)
        or_die(NULL);

    buffer_auto_t text = {0};
    if (columns)
        fit(&layout, columns);
    text_table_render(&layout.table, "", &text);
    append_hidden(&layout, columns, &text);
    if (json_array_size(params) > most_params)
        buffer_printf(&text, "%zu more parameters differ; --json has them all\n",
                      json_array_size(params) - most_params);
    print_raw(&text, 0);
    if (layout.has_unread)
        say(UNREAD_LEGEND);
    text_table_free(&layout.table);
    strings_free(&layout.headings);
    free(layout.least_widths);
}

json_t *listing_to_json(const catalog_t *catalog)
{
    json_t *list = or_die(json_array());
    for (size_t i = 0; i < catalog->count; i++)
        json_array_append_new(list, entry_to_annotated_json(&catalog->entries[i]));
    return list;
}
