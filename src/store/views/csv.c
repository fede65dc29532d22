/* progress.csv. */
#include "formats/csv_table.h"
#include "store/file_names.h"
#include "store/rows/line_reader.h"
#include "store/views/view.h"

#define DRAFT_FILE SCRATCH_PREFIX CSV_FILE

/* System readings add columns to nearly every trial, a second in. Copying this much with more
 * commas is far cheaper than a rebuild, and short enough not to hold the rows up. */
enum {
    WIDENING_BUDGET_BYTES = 64 << 20,
    LEAST_WIDENING_COST_BYTES = 1 << 20
};

typedef struct csv {
    view_t view;
    file_t file;
    buffer_t pending;
    csv_table_t table; /* it outlives a restart, which is how the header gets every name */
    bool has_header, warned;
    int64_t last_step;
    uint64_t widened_bytes;
} csv_t;

static train_status_t restart(view_t *view)
{
    csv_t *csv = (csv_t *)view;
    file_close(&csv->file, TRAIN_ERR_IO);
    buffer_clear(&csv->pending);
    csv->has_header = false;
    csv->last_step = INT64_MIN;
    return file_open(&csv->file, path_join(view->directory.text, DRAFT_FILE).text,
                     O_RDWR | O_CREAT | O_TRUNC | O_APPEND);
}

static void need_header(csv_t *csv)
{
    if (!csv->has_header)
        csv_table_append_header(&csv->table, &csv->pending);
    csv->has_header = true;
}

static train_status_t copy_widened(csv_t *csv, line_reader_t *old, size_t added)
{
    line_t line;
    need_header(csv);
    TRY(line_reader_next(old, &line)); /* the old header */
    for (;;) {
        TRY(line_reader_next(old, &line));
        if (!line.text || csv->pending.size > LEAST_WIDENING_COST_BYTES)
            TRY(view_write(&csv->file, &csv->pending));
        if (!line.text)
            return TRAIN_OK;
        buffer_append(&csv->pending, line.text, line.size);
        for (size_t i = 0; i < added; i++)
            buffer_append_char(&csv->pending, ',');
        buffer_append_char(&csv->pending, '\n');
    }
}

static train_status_t publish(view_t *view)
{
    csv_t *csv = (csv_t *)view;
    path_t path = path_join(view->directory.text, CSV_FILE);
    TRY(path_rename(csv->file.path, path.text));
    TRY(file_close(&csv->file, TRAIN_OK));
    return file_open(&csv->file, path.text, O_RDWR | O_APPEND);
}

static bool widen(csv_t *csv, size_t added)
{
    file_t old = csv->file;
    line_reader_t lines = {.file = &old};
    if (csv->view.rebuilding || file_find_change(&old) != FILE_UNCHANGED
        || view_write(&old, &csv->pending) != TRAIN_OK || file_size(&old, &lines.end) != TRAIN_OK)
        return false;
    csv->widened_bytes += LEAST_WIDENING_COST_BYTES + lines.end;
    if (csv->widened_bytes > WIDENING_BUDGET_BYTES || added > LEAST_WIDENING_COST_BYTES / 1024)
        return false;
    int64_t last_step = csv->last_step;
    csv->file = (file_t){0};
    train_status_t status = restart(&csv->view);
    if (status == TRAIN_OK && (status = copy_widened(csv, &lines, added)) == TRAIN_OK)
        status = publish(&csv->view);
    csv->last_step = last_step;
    line_reader_free(&lines);
    return file_close(&old, status) == TRAIN_OK;
}

static void add_columns(csv_t *csv, const row_t *row)
{
    bool has_room = csv_table_has_room(&csv->table, row);
    for (size_t i = 0; i < row->count; i++) {
        const name_t *name = row->values[i].name;
        if (has_room) {
            csv->view.broken |= !csv_table_add_column(&csv->table, name);
        } else if (!csv->warned && !csv_table_has_column(&csv->table, name)) {
            say("new metric names keep coming, and " CSV_FILE
                " has %zu columns already. It gets none "
                "for \"%s\" and others like it; " RESULTS_FILE " has them all",
                csv->table.count, name->text);
            csv->warned = true;
        }
    }
}

static void add(view_t *view, const row_t *row)
{
    csv_t *csv = (csv_t *)view;
    size_t columns = csv->table.count;
    add_columns(csv, row);
    if (!view->broken && csv->has_header && csv->table.count > columns)
        view->broken = !widen(csv, csv->table.count - columns);
    if (view->broken)
        return;
    need_header(csv);
    view->untidy |= row->head.step <= csv->last_step;
    csv->last_step = row->head.step;
    csv_table_append_row(&csv->table, row, &csv->pending);
}

static train_status_t flush(view_t *view)
{
    csv_t *csv = (csv_t *)view;
    return view_write(&csv->file, &csv->pending);
}

static void finish(view_t *view)
{
    need_header((csv_t *)view);
}

static json_t *save(view_t *view)
{
    csv_t *csv = (csv_t *)view;
    json_t *columns = csv->has_header ? json_array() : NULL;
    for (size_t i = 0; i < csv->table.count; i++)
        json_array_append_new(columns, json_string(csv->table.columns[i]->text));
    if (json_array_size(columns) != csv->table.count) {
        json_decref(columns);
        return NULL;
    }
    return json_pack("{so so sI}", "file", view_mark_file(&csv->file), "columns", columns,
                     "last_step", (json_int_t)csv->last_step);
}

static bool restore(view_t *view, const json_t *saved, int64_t next_step)
{
    (void)next_step;
    csv_t *csv = (csv_t *)view;
    FOR_EACH_ITEM (json_object_get(saved, "columns"), index, column) {
        const name_t *name;
        if (!json_is_string(column)
            || names_intern(view->facts->names, json_string_value(column),
                            json_string_length(column), &name)
                   != TRAIN_OK
            || !csv_table_add_column(&csv->table, name))
            return false;
    }
    csv->has_header = true;
    csv->last_step = json_get_int(saved, "last_step", INT64_MAX);
    return view_return_to_mark(&csv->file, path_join(view->directory.text, CSV_FILE).text,
                               json_object_get(saved, "file"));
}

static bool is_intact(view_t *view, bool thorough)
{
    (void)thorough;
    return file_find_change(&((csv_t *)view)->file) == FILE_UNCHANGED;
}

static void release(view_t *view)
{
    csv_t *csv = (csv_t *)view;
    file_close(&csv->file, TRAIN_ERR_IO);
    path_remove(path_join(view->directory.text, DRAFT_FILE).text);
    buffer_free(&csv->pending);
    csv_table_free(&csv->table);
}

const view_class_t csv_view = {.size = sizeof(csv_t),
                               .restart = restart,
                               .add = add,
                               .flush = flush,
                               .publish = publish,
                               .finish = finish,
                               .save = save,
                               .restore = restore,
                               .is_intact = is_intact,
                               .release = release};
