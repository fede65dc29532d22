#include "cli/catalog.h"
#include "cli/chart.h"
#include "store/checkpoint/given_scores.h"
#include "terminal/text_table.h"
#include "tools/memory.h"

enum {
    DEFAULT_COLUMNS = 80,
    DEFAULT_ROWS = 16,
    LEAST_COLUMNS = 40,
    MOST_COLUMNS = 2000,
    LEAST_ROWS = 2,
    MOST_ROWS = 500,
    PARAMS_IN_LEGEND = 4,
    MARK_WIDTH = 4
};

static train_status_t choose_chart(const command_line_t *given, chart_t *chart)
{
    size_t terminal = output_columns();
    int64_t rows = DEFAULT_ROWS,
            columns = terminal ? (int64_t)MIN(MAX(terminal, LEAST_COLUMNS), MOST_COLUMNS)
                               : DEFAULT_COLUMNS;
    const char *no_colour = getenv("NO_COLOR");
    TRY(flag_count(given, "width", LEAST_COLUMNS, MOST_COLUMNS, &columns));
    TRY(flag_count(given, "height", LEAST_ROWS, MOST_ROWS, &rows));
    *chart =
        (chart_t){(size_t)columns, (size_t)rows, flag_values(given, "log"),
                  terminal && !(no_colour && *no_colour) && !text_equals(getenv("TERM"), "dumb")};
    return TRAIN_OK;
}

/* The overview of a trial that has not ended well may lack a name that its rows have. */
static bool may_have_any(const entry_t *entry, const json_t *metrics)
{
    FOR_EACH_ITEM (metrics, index, name)
        if (entry_metric(entry, json_string_value(name), "last"))
            return true;
    return !entry->overview || !entry->trial->record.views_complete
           || given_scores_exist(entry->trial->info.directory);
}

static void keep_newest(catalog_t *catalog, const json_t *metrics)
{
    size_t kept = 0, candidates = 0;
    for (size_t i = 0; i < catalog->count; i++)
        candidates += may_have_any(&catalog->entries[i], metrics);
    if (candidates > MOST_CURVES)
        say("drawing the newest %d of %zu trials; name those that you want", MOST_CURVES,
            candidates);
    for (size_t i = 0; i < catalog->count; i++) {
        if (may_have_any(&catalog->entries[i], metrics) && candidates-- <= MOST_CURVES)
            catalog->entries[kept++] = catalog->entries[i];
        else
            entry_close(&catalog->entries[i]);
    }
    catalog->count = kept;
}

static void append_legend(buffer_t *out, const chart_t *chart, const catalog_t *drawn,
                          const curve_t *const *curves)
{
    json_auto_t *params = catalog_differing_params(drawn);
    text_table_auto_t table = text_table_start("l", "");
    for (size_t i = 0; i < drawn->count; i++) {
        const train_trial_t *trial = drawn->entries[i].trial;
        text_table_add_text(&table, trial->info.id);
        text_table_add_text(&table, json_brief(json_object_get(trial->record.source, "name")).text);
        text_table_add(&table, "last %s", number_brief(curves[i]->last.value).text);
        for (size_t p = 0; p < MIN(json_array_size(params), PARAMS_IN_LEGEND); p++) {
            const char *name = json_string_value(json_array_get(params, p));
            text_table_add(&table, "%s=%s%s", name,

                           json_brief(json_object_get(trial->params, name)).text,
                           record_is_unread(&trial->record, name) ? " (unread)" : "");
        }
        text_table_end_row(&table);
    }
    /* Whole columns go, since a number that was cut would read as another. */
    size_t used = MARK_WIDTH;
    for (size_t column = 0; column < table.width_capacity; column++) {
        if (used + table.widths[column] > chart->columns)
            table.widths[column] = 0;
        used += table.widths[column] ? table.widths[column] + TEXT_TABLE_GAP : 0;
    }
    buffer_auto_t lines = {0};
    text_table_render(&table, " ", &lines);
    const char *line = buffer_text(&lines);
    for (size_t i = 0; *line; i++) {
        size_t size = strcspn(line, "\n") + 1;
        buffer_append_text(out, "  ");
        chart_append_mark(out, chart, i, drawn->count);
        buffer_append(out, line, size);
        line += size;
    }
}

/* curves[i * stride] is entry i's. False if none has the metric. */
static bool append_metric(buffer_t *out, const chart_t *chart, const catalog_t *catalog,
                          const char *metric, const curve_t *curves, size_t stride)
{
    const curve_t *chosen[MOST_CURVES];
    entry_t entries[MOST_CURVES];
    catalog_t drawn = {.entries = entries};
    for (size_t i = 0; i < catalog->count; i++) {
        if (curves[i * stride].series.count) {
            chosen[drawn.count] = &curves[i * stride];
            entries[drawn.count++] = catalog->entries[i];
        }
    }
    if (!drawn.count)
        return false;
    buffer_append_text(out, out->size ? "\n" : "");
    buffer_append_printable(out, metric, strlen(metric));
    buffer_append_char(out, '\n');
    chart_append(out, chart, chosen, drawn.count);
    append_legend(out, chart, &drawn, chosen);
    return true;
}

static int plot(const chart_t *chart, const catalog_t *catalog, const json_t *metrics)
{
    size_t stride = json_array_size(metrics);
    AUTO_FREE curve_t *curves = or_die(memory_zeroed(MOST_CURVES * stride, sizeof *curves));
    int exit_status = catalog->had_trouble ? EXIT_BAD_TRIAL : 0;
    for (size_t i = 0; i < catalog->count; i++) {
        train_rows_t *rows = NULL;
        if (train_rows_open(catalog->entries[i].trial, &rows) != TRAIN_OK
            || chart_read_curves(chart, rows, metrics, &curves[i * stride]) != TRAIN_OK)
            exit_status = complain(EXIT_BAD_TRIAL);
        train_rows_close(rows);
    }
    buffer_auto_t text = {0};
    FOR_EACH_ITEM (metrics, index, name) {
        if (!append_metric(&text, chart, catalog, json_string_value(name), &curves[index],
                           stride)) {
            say("no trial has a metric '%s'", json_string_value(name));
            exit_status = EXIT_BAD_TRIAL;
        }
    }
    print_raw(&text, 0);
    for (size_t i = 0; i < MOST_CURVES * stride; i++)
        curve_free(&curves[i]);
    return exit_status;
}

static int run(const command_line_t *given)
{
    chart_t chart;
    if (choose_chart(given, &chart) != TRAIN_OK)
        return complain(EXIT_USAGE);
    catalog_auto_t catalog = catalog_open(given, false);
    if (!catalog.count)
        return EXIT_BAD_TRIAL;
    json_auto_t *metrics = flag_values(given, "metric") ? json_incref(flag_values(given, "metric"))
                                                        : catalog_leading_metrics(&catalog, 1);
    if (!json_array_size(metrics)) {
        say("these trials have no metrics to plot");
        return EXIT_BAD_TRIAL;
    }
    keep_newest(&catalog, metrics);
    return plot(&chart, &catalog, metrics);
}

static const flag_t flags[] = {
    {"metric", "NAME", "What to draw. Repeats. Default: the first that has a best value", 0},
    {"log", NULL, "On a logarithmic scale", 0},
    {"width", "N", "Columns. Default: the terminal's, or 80", 0},
    {"height", "N", "Rows for each chart. Default: 16", 0},
    {0},
};

const command_t plot_command = {"plot", "[TRIAL]...", "Draw several trials' curves in the terminal",
                                flags, run};
