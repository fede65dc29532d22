/* One HTML file that needs nothing else. The data goes in as JSON, and report.js draws it. */
#include "cli/catalog.h"
#include "cli/series.h"
#include "store/file_names.h"
#include "tools/memory.h"

/* Made from this folder and third_party/ by cmake/embed.cmake. */
extern const unsigned char report_page[];

#define DATA_PLACE "@DATA@"

/* The stretches are shared out among all curves, which keeps a page to some tens of megabytes. */
enum {
    METRICS_BY_DEFAULT = 40,
    STRETCHES_IN_ALL = 200000,
    MOST_STRETCHES = 1000,
    FEWEST_STRETCHES = 16
};
enum {
    MOST_ERROR_BYTES = 1 << 20
};

static void append_series(buffer_t *out, const series_t *series)
{
    buffer_append_char(out, '[');
    for (size_t i = 0, written = 0; i < series->count; i++) {
        const stretch_t *stretch = &series->stretches[i];
        point_t points[3];
        for (size_t p = 0, count = stretch_points(stretch, points); p < count; p++) {
            const double numbers[] = {points[p].value, stretch->floor, stretch->ceiling};
            buffer_printf(out, "%s[%" PRId64, written++ ? "," : "", points[p].step);
            for (size_t n = 0; n < (series->has_band ? COUNT_OF(numbers) : 1); n++) {
                buffer_append_char(out, ',');
                buffer_append_json_number(out, numbers[n]);
            }
            buffer_append_char(out, ']');
        }
    }
    buffer_append_char(out, ']');
}

static train_status_t read_series(const entry_t *entry, const json_t *metrics, series_t *all)
{
    train_rows_t *rows;
    const train_row_t *row;
    TRY(train_rows_open(entry->trial, &rows));
    train_status_t status = TRAIN_OK;
    /* Named first, each has its place in the list for an id. */
    FOR_EACH_ITEM (metrics, index, metric)
        if (status == TRAIN_OK)
            status = names_intern(rows->names, json_string_value(metric),
                                  json_string_length(metric), &(const name_t *){NULL});
    while (status == TRAIN_OK && (status = train_rows_next(rows, &row)) == TRAIN_OK && row)
        for (const row_value_t *value = rows->current->values;
             value && value < rows->current->values + row->count; value++)
            if (value->name->id < json_array_size(metrics))
                series_add(&all[value->name->id], row->step, value);
    if (status == TRAIN_OK && train_rows_damaged(rows))
        status = FAIL(TRAIN_ERR_FORMAT, "%s has damaged lines; see trainctl verify",
                      entry->trial->info.directory);
    train_rows_close(rows);
    return status;
}

static train_status_t append_trial(buffer_t *out, const entry_t *entry, const json_t *metrics,
                                   size_t stretches)
{
    size_t count = json_array_size(metrics);
    AUTO_FREE series_t *all = or_die(memory_zeroed(count, sizeof *all));
    buffer_auto_t error = {0};
    json_auto_t *facts = or_die(entry_to_json(entry));
    if (file_load(path_join(entry->trial->info.directory, ERROR_FILE).text, MOST_ERROR_BYTES,
                  &error)
        == TRAIN_OK)
        json_object_set_new(facts, "error", json_text(buffer_text(&error)));
    for (size_t i = 0; i < count; i++)
        all[i].most_stretches = stretches;
    train_status_t status = read_series(entry, metrics, all);

    buffer_append_text(out, "{\"facts\":");
    buffer_append_json(out, facts, false);
    buffer_append_text(out, ",\"series\":[");
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(out, i ? "," : "");
        append_series(out, &all[i]);
        free(all[i].stretches);
    }
    buffer_append_text(out, "]}");
    return status;
}

/* An object of each metric's unit and direction. */
static json_t *choose_metrics(const command_line_t *given, const catalog_t *catalog, json_t *names)
{
    json_t *wanted = json_incref(flag_values(given, "metric")), *described = or_die(json_object());
    if (!wanted) {
        wanted = catalog_leading_metrics(catalog, METRICS_BY_DEFAULT);
        json_array_append_new(wanted, json_string(SYSTEM_PREFIX "process_memory_gb"));
    }
    FOR_EACH_ITEM (wanted, index, name) {
        const char *text = json_string_value(name);
        for (size_t i = 0; i < catalog->count && !json_object_get(described, text); i++) {
            const trial_record_t *record = &catalog->entries[i].trial->record;
            if (entry_metric(&catalog->entries[i], text, "last")) {
                json_object_set_new(
                    described, text,
                    json_pack("{ss}", "unit", record_describe_metric(record, text).unit));
                json_array_append(names, name);
            }
        }
        if (flag_values(given, "metric") && !json_object_get(described, text))
            say("no trial has a metric '%s'", text);
    }
    json_decref(wanted);
    return described;
}

static bool append_data(buffer_t *out, const command_line_t *given, const catalog_t *catalog)
{
    json_auto_t *names = or_die(json_array());
    json_auto_t *head = json_pack("{sO so so}", "metrics", names, "described",
                                  choose_metrics(given, catalog, names), "params",
                                  catalog_differing_params(catalog));
    size_t stretches = STRETCHES_IN_ALL / (catalog->count * MAX(json_array_size(names), 1));
    stretches = MIN(MAX(stretches, FEWEST_STRETCHES), MOST_STRETCHES) / 2 * 2;
    buffer_append_json(out, or_die(head), false);
    out->size--;
    buffer_append_text(out, ",\"trials\":[");
    bool whole = true;
    for (size_t i = 0; i < catalog->count; i++) {
        buffer_append_text(out, i ? "," : "");
        if (append_trial(out, &catalog->entries[i], names, stretches) != TRAIN_OK)
            whole = !complain(EXIT_BAD_TRIAL);
    }
    buffer_append_text(out, "]}");
    return whole;
}

static int write_report(const command_line_t *given, const catalog_t *catalog)
{
    buffer_auto_t data = {0}, page = {0};
    bool whole = append_data(&data, given, catalog);
    const char *template = (const char *)report_page, *place = strstr(template, DATA_PLACE);
    buffer_append(&page, template, (size_t)(place - template));
    /* With no "<" left, nothing in the data can end its script element. */
    for (size_t i = 0; i < data.size; i++)
        buffer_append(&page, data.data[i] == '<' ? "\\u003c" : &data.data[i],
                      data.data[i] == '<' ? 6 : 1);
    buffer_append_text(&page, place + strlen(DATA_PLACE));
    if (data.failed || page.failed)
        or_die(NULL);

    const char *path = flag_text(given, "output", "report.html");
    int exit_status = whole && !catalog->had_trouble ? 0 : EXIT_BAD_TRIAL;
    if (file_store(path, O_TRUNC, page.data, page.size, false) == TRAIN_OK)
        say("wrote %s, with %zu trial%s", path, catalog->count, catalog->count == 1 ? "" : "s");
    else
        exit_status = complain(EXIT_BAD_TRIAL);
    return exit_status;
}

static int run(const command_line_t *given)
{
    catalog_auto_t catalog = catalog_open(given, false);
    return catalog.count ? write_report(given, &catalog) : EXIT_BAD_TRIAL;
}

static const flag_t flags[] = {
    {"output", "FILE", "Where to write it. Default: report.html", 'o'},
    {"metric", "NAME", "Chart this metric. Repeats. Default: the first 40", 0},
    {0},
};

const command_t report_command = {
    "report", "[TRIAL]...", "Write one HTML page of trials, to open anywhere offline", flags, run};
