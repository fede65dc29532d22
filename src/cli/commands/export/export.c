#include "cli/catalog.h"
#include "cli/commands/export/texts.h"
#include "formats/csv_table.h"
#include "tools/memory.h"

#define TRIAL_KEY "trial"

enum {
    BATCH_BYTES = 256 << 10
};

typedef struct exporter {
    const entry_t *entry;
    const json_t *wanted;   /* names; NULL for all */
    const catalog_t *sweep; /* NULL unless each line is to name its trial */
    bool as_json, long_form, with_texts;
    text_export_t texts; /* zeroed without them */
    train_rows_t *rows;
    csv_table_t table; /* its columns are the names to export */
    row_t chosen;
    buffer_t out;
} exporter_t;

static train_status_t add_column(exporter_t *exporter, const char *text)
{
    const name_t *name;
    TRY(names_intern(exporter->rows->names, text, strlen(text), &name));
    return csv_table_add_column(&exporter->table, name) ? TRAIN_OK : FAIL_MEMORY();
}

/* Its trials share one header. */
static train_status_t find_sweep_s_columns(exporter_t *exporter)
{
    json_auto_t *names = or_die(json_object());
    for (size_t i = 0; i < exporter->sweep->count; i++)
        json_object_update(names, json_object_get(exporter->sweep->entries[i].overview, "metrics"));
    FOR_EACH_ITEM (exporter->wanted, index, name) {
        if (!json_object_get(names, json_string_value(name)))
            return FAIL(TRAIN_ERR_FORMAT, "no trial has a metric '%s'", json_string_value(name));
        TRY(add_column(exporter, json_string_value(name)));
    }
    FOR_EACH_MEMBER (exporter->wanted ? NULL : names, name, unused)
        TRY(add_column(exporter, name));
    const name_t *clash = names_find(exporter->rows->names, TRIAL_KEY, strlen(TRIAL_KEY));
    return clash && !exporter->long_form
               ? FAIL(TRAIN_ERR_FORMAT, "a metric is named \"" TRIAL_KEY "\", so give --long")
               : TRAIN_OK;
}

/* Into the line that starts at `start`, and is the last. */
static void name_trial(exporter_t *exporter, size_t start)
{
    if (!exporter->sweep)
        return;
    const char *name = exporter->entry->trial->info.name;
    buffer_t *out = &exporter->out;
    buffer_auto_t line = {0};
    if (exporter->as_json) {
        buffer_append_text(&line, "{\"" TRIAL_KEY "\":");
        buffer_append_json_string(&line, name, strlen(name));
    } else {
        csv_append_text(&line, name);
    }
    buffer_append_char(&line, ',');
    buffer_append(&line, out->data + start + exporter->as_json,
                  out->size - start - exporter->as_json);
    out->size = start;
    buffer_append(out, line.data, line.size);
}

/* A header needs every name first. The overview of a trial that has ended spares a pass. */
static train_status_t find_columns(exporter_t *exporter)
{
    FOR_EACH_ITEM (exporter->wanted, index, value) {
        const char *name = json_string_value(value);
        bool is_text = json_object_get(exporter->texts.cells, name);
        if (entry_metric(exporter->entry, name, "last") || !(exporter->entry->overview || is_text))
            TRY(add_column(exporter, name));
        else if (!is_text)
            return FAIL(TRAIN_ERR_FORMAT, "the trial has no metric '%s'%s", name,
                        exporter->with_texts ? "" : "; for a text, give --texts");
    }
    if (exporter->wanted || exporter->as_json || exporter->long_form)
        return TRAIN_OK;
    if (exporter->entry->overview && exporter->entry->trial->record.views_complete) {
        FOR_EACH_MEMBER (json_object_get(exporter->entry->overview, "metrics"), name, value)
            TRY(add_column(exporter, name));
        return TRAIN_OK;
    }
    train_rows_t *rows;
    const train_row_t *row;
    TRY(train_rows_open(exporter->entry->trial, &rows));
    train_status_t status = TRAIN_OK;
    while (status == TRAIN_OK && (status = train_rows_next(rows, &row)) == TRAIN_OK && row)
        for (size_t i = 0; status == TRAIN_OK && i < row->count; i++)
            status = add_column(exporter, train_rows_value(rows, i)->name);
    train_rows_close(rows);
    return status;
}

/* Otherwise the columns are those of progress.csv, which scripts may count on. */
static void put_system_last(csv_table_t *table)
{
    for (size_t i = 0, own = 0; i < table->count; i++) {
        const name_t *name = table->columns[i];
        if (text_starts_with(name->text, SYSTEM_PREFIX))
            continue;
        memmove(&table->columns[own + 1], &table->columns[own], (i - own) * sizeof(name_t *));
        table->columns[own++] = name;
    }
}

static void append_long(exporter_t *exporter, const row_head_t *head, const row_value_t *value)
{
    static const char *const keys[] = {"value", "min", "max", "std", "ranks"};
    const double numbers[] = {value->value, value->min, value->max, value->std, value->ranks};
    buffer_t *out = &exporter->out;
    if (exporter->as_json) {
        buffer_printf(out, "{\"step\":%" PRId64 ",\"timestamp\":", head->step);
        buffer_append_number(out, (double)head->timestamp_ms / 1000);
        buffer_append_text(out, ",\"name\":");
        buffer_append(out, value->name->key, value->name->key_length - 1U);
    } else {
        char text[2 * NUMBER_ROOM];
        char *end = number_format_thousandths(stpcpy(number_format_int(text, head->step), ","),
                                              head->timestamp_ms);
        buffer_append(out, text, (size_t)(stpcpy(end, ",") - text));
        csv_append_text(out, value->name->text);
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        buffer_append_char(out, ',');
        if (exporter->as_json)
            buffer_printf(out, "\"%s\":", keys[i]);
        (exporter->as_json ? buffer_append_json_number : buffer_append_number)(out, numbers[i]);
    }
    buffer_append_text(out, exporter->as_json ? "}\n" : exporter->with_texts ? ",\n" : "\n");
}

static row_t *choose_values(exporter_t *exporter)
{
    const row_t *row = exporter->rows->current;
    if (!exporter->wanted)
        return (row_t *)row;
    exporter->chosen.head = row->head;
    exporter->chosen.count = 0;
    for (size_t i = 0; i < exporter->table.count; i++) {
        const row_value_t *value = row_find(row, exporter->table.columns[i]);
        if (value)
            *(row_value_t *)or_die(row_add(&exporter->chosen, value->name)) = *value;
    }
    return &exporter->chosen;
}

static train_status_t write_header(exporter_t *exporter)
{
    if (exporter->with_texts)
        TRY(text_export_open(&exporter->texts, exporter->entry->trial, exporter->wanted,
                             exporter->as_json     ? TEXTS_AS_JSON
                             : exporter->long_form ? TEXTS_AS_LINES
                                                   : TEXTS_AS_COLUMNS));
    TRY(exporter->sweep ? find_sweep_s_columns(exporter) : find_columns(exporter));
    if (exporter->with_texts && !exporter->wanted)
        put_system_last(&exporter->table);
    if (exporter->as_json || (exporter->sweep && exporter->entry != exporter->sweep->entries))
        return TRAIN_OK;
    buffer_append_text(&exporter->out, exporter->sweep ? TRIAL_KEY "," : "");
    if (exporter->long_form)
        buffer_append_text(&exporter->out, "step,timestamp,name,value,min,max,std,ranks\n");
    else
        csv_table_append_header(&exporter->table, &exporter->out);
    if (exporter->with_texts)
        text_export_extend_header(&exporter->texts, &exporter->table, &exporter->out);
    return TRAIN_OK;
}

static train_status_t write_row(exporter_t *exporter, row_t *row)
{
    row->head.late = false;
    size_t start = exporter->out.size;
    for (size_t i = 0; exporter->long_form && i < row->count; i++, start = exporter->out.size) {
        append_long(exporter, &row->head, &row->values[i]);
        name_trial(exporter, start);
    }
    if (exporter->long_form || !row->count)
        return TRAIN_OK;
    if (exporter->as_json)
        row_format(&exporter->out, row,
                   record_world_size_at(&exporter->entry->trial->record, row->head.at_step));
    else
        csv_table_append_row(&exporter->table, row, &exporter->out);
    name_trial(exporter, start);
    return exporter->with_texts && !exporter->as_json
               ? text_export_extend_row(&exporter->texts, row->head.step, &exporter->out)
               : TRAIN_OK;
}

static train_status_t write_rows(exporter_t *exporter)
{
    TRY(train_rows_open(exporter->entry->trial, &exporter->rows));
    TRY(write_header(exporter));
    for (;;) {
        const train_row_t *next;
        TRY(train_rows_next(exporter->rows, &next));
        if (exporter->with_texts)
            TRY(text_export_append_until(&exporter->texts, next ? next->step - 1 : INT64_MAX,
                                         &exporter->out));
        print_raw(&exporter->out, next ? BATCH_BYTES : 0);
        if (!next)
            break;
        TRY(write_row(exporter, choose_values(exporter)));
    }
    uint64_t damaged = train_rows_damaged(exporter->rows);
    return damaged ? FAIL(TRAIN_ERR_FORMAT,
                          "%" PRIu64 " damaged lines were left out; see trainctl verify", damaged)
                   : TRAIN_OK;
}

static int run(const command_line_t *given)
{
    const char *format = flag_text(given, "format", flag_values(given, "json") ? "jsonl" : "csv");
    if (!text_equals(format, "csv") && !text_equals(format, "jsonl")) {
        say("--format: expected csv or jsonl, not '%s'", format);
        return EXIT_USAGE;
    }
    const char *target = json_string_value(json_array_get(given->targets, 0));
    catalog_auto_t catalog = catalog_open(given, true);
    bool is_sweep = catalog.count && entry_is_meant_as_sweep(catalog.entries, target);
    if (is_sweep && flag_values(given, "texts")) {
        say("--texts is for one trial, and %s is a sweep", target);
        return EXIT_USAGE;
    }
    if (is_sweep) {
        catalog_close(&catalog);
        catalog = catalog_open(given, false);
    }
    int exit_status = catalog.count && !catalog.had_trouble ? 0 : EXIT_BAD_TRIAL;
    for (size_t i = 0; i < (is_sweep ? catalog.count : MIN(catalog.count, 1)); i++) {
        exporter_t exporter = {&catalog.entries[i],
                               flag_values(given, "metric"),
                               is_sweep ? &catalog : NULL,
                               text_equals(format, "jsonl"),
                               .long_form = flag_values(given, "long"),
                               .with_texts = flag_values(given, "texts")};
        train_status_t status = write_rows(&exporter);
        bool has_only_damage = exporter.rows && train_rows_damaged(exporter.rows);
        exit_status = status == TRAIN_OK ? exit_status : complain(EXIT_BAD_TRIAL);
        train_rows_close(exporter.rows);
        text_export_close(&exporter.texts);
        csv_table_free(&exporter.table);
        row_free(&exporter.chosen);
        buffer_free(&exporter.out);
        if (status != TRAIN_OK && !has_only_damage)
            break;
    }
    return exit_status;
}

static const flag_t flags[] = {
    {"format", "csv|jsonl", "Default: csv", 0},
    {"json", NULL, "The same as --format jsonl", 0},
    {"long", NULL, "A line for each value, with its spread, not for each step", 0},
    {"texts", NULL,
     "Add the logged texts, and put the columns of the program's metrics before those of system "
     "readings",
     0},
    {"metric", "NAME", "Only this metric, or text. Repeats", 0},
    {0},
};

const command_t export_command = {
    "export", "[TRIAL]", "Print a trial's or a sweep's rows, each step once, as CSV or JSON lines",
    flags, run};
