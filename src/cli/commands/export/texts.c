#include "cli/commands/export/texts.h"

#include "cli/cli.h"
#include "tools/memory.h"

enum {
    BATCH_BYTES = 256 << 10
};

static bool is_wanted(const json_t *wanted, const char *name)
{
    FOR_EACH_ITEM (wanted, index, item)
        if (text_equals(json_string_value(item), name))
            return true;
    return !wanted;
}

static train_status_t find_names(const train_trial_t *trial, const json_t *wanted, json_t *cells)
{
    train_summaries_t *summaries;
    const train_summary_t *summary;
    TRY(train_summaries_open(trial, &summaries));
    train_status_t status;
    while ((status = train_summaries_next(summaries, &summary)) == TRAIN_OK && summary)
        if (summary->text && is_wanted(wanted, summary->name))
            json_object_set_new(cells, summary->name, json_null());
    train_summaries_close(summaries);
    return status;
}

static train_status_t advance(text_export_t *texts)
{
    do
        TRY(train_summaries_next(texts->summaries, &texts->next));
    while (texts->next && !(texts->next->text && json_object_get(texts->cells, texts->next->name)));
    return TRAIN_OK;
}

train_status_t text_export_open(text_export_t *texts, const train_trial_t *trial,
                                const json_t *wanted, text_form_t form)
{
    *texts = (text_export_t){form, .cells = or_die(json_object())};
    TRY(find_names(trial, wanted, texts->cells));
    TRY(train_summaries_open(trial, &texts->summaries));
    return advance(texts);
}

void text_export_close(text_export_t *texts)
{
    train_summaries_close(texts->summaries);
    json_decref(texts->cells);
}

static void reopen_line(buffer_t *out)
{
    out->size -= out->size > 0;
}

void text_export_extend_header(text_export_t *texts, const csv_table_t *metrics, buffer_t *out)
{
    texts->metric_columns = metrics->count;
    reopen_line(out);
    buffer_append_text(out, texts->form == TEXTS_AS_LINES ? ",text" : "");
    /* A metric may have the same name. */
    FOR_EACH_MEMBER (texts->form == TEXTS_AS_COLUMNS ? texts->cells : NULL, name, unused) {
        buffer_append_char(out, ',');
        csv_append_text(out, path_format("%s (text)", name).text);
    }
    buffer_append_char(out, '\n');
}

/* The output may well go to a terminal, so only line ends and tabs stay as they are. */
static void append_cell(buffer_t *out, const char *text)
{
    buffer_auto_t safe = {0};
    while (*text) {
        size_t plain = strcspn(text, "\r\n"), ends = strspn(text + plain, "\r\n");
        buffer_append_printable(&safe, text, plain);
        buffer_append(&safe, text + plain, ends);
        text += plain + ends;
    }
    csv_append_text(out, buffer_text(&safe));
    out->failed |= safe.failed;
}

train_status_t text_export_extend_row(text_export_t *texts, int64_t step, buffer_t *out)
{
    while (texts->next && texts->next->step == step) {
        json_object_set_new(texts->cells, texts->next->name, or_die(json_text(texts->next->text)));
        TRY(advance(texts));
    }
    reopen_line(out);
    FOR_EACH_MEMBER (texts->cells, name, text) {
        buffer_append_char(out, ',');
        if (json_is_string(text)) {
            append_cell(out, json_string_value(text));
            json_object_set_new(texts->cells, name, json_null());
        }
    }
    buffer_append_char(out, '\n');
    return TRAIN_OK;
}

static train_status_t append_next(text_export_t *texts, buffer_t *out)
{
    const train_summary_t *next = texts->next;
    bool as_json = texts->form == TEXTS_AS_JSON;
    buffer_printf(out, as_json ? "{\"step\":%" PRId64 ",\"timestamp\":" : "%" PRId64 ",",
                  next->step);
    buffer_append_number(out, next->timestamp);
    if (texts->form == TEXTS_AS_COLUMNS) {
        buffer_append_text(out, ",,");
        for (size_t i = 0; i < texts->metric_columns; i++)
            buffer_append_char(out, ',');
        buffer_append_char(out, '\n');
        return text_export_extend_row(texts, next->step, out);
    }
    if (as_json) {
        buffer_append_text(out, ",\"name\":");
        buffer_append_json_string(out, next->name, strlen(next->name));
        buffer_append_text(out, ",\"text\":");
        buffer_append_json_string(out, next->text, strlen(next->text));
    } else {
        buffer_append_char(out, ',');
        csv_append_text(out, next->name);
        buffer_append_text(out, ",,,,,,");
        append_cell(out, next->text);
    }
    buffer_append_text(out, as_json ? "}\n" : "\n");
    return advance(texts);
}

train_status_t text_export_append_until(text_export_t *texts, int64_t step, buffer_t *out)
{
    for (; texts->next && texts->next->step <= step; print_raw(out, BATCH_BYTES))
        TRY(append_next(texts, out));
    return TRAIN_OK;
}
