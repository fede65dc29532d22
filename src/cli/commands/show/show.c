#include "cli/catalog.h"
#include "cli/chart.h"
#include "store/checkpoint/given_scores.h"
#include "store/record/annotations.h"
#include "store/record/attempts.h"
#include "store/views/views.h"
#include "terminal/drawing.h"
#include "tools/memory.h"

enum {
    CHART_ROWS = 10,
    CHART_COLUMNS = 78,
    NARROWEST_CHART = 40,
    ATTEMPTS_SHOWN = 20,
    METRICS_SHOWN = 100,
    MOST_ERROR_BYTES = 16 << 20
};

#define FOLLOW_INTERVAL_S 0.2

static void append_parent(buffer_t *out, const trial_record_t *record)
{
    const char *checkpoint = record_parent_checkpoint(record);
    const parent_t *parent = record->parent;
    if (!checkpoint)
        return;
    buffer_printf(out, "\n  %s from ", record->init_from ? "initialised" : "goes on");
    if (parent && parent->id && parent->name) {
        buffer_append_printable(out, parent->name, strlen(parent->name));
        buffer_printf(out, " (%s) at step %" PRId64 ": ", parent->id, parent->next_step);
    }
    buffer_append_printable(out, checkpoint, strlen(checkpoint));
}

static void append_facts(buffer_t *out, const entry_t *entry)
{
    const train_trial_t *trial = entry->trial;
    buffer_append_printable(out, trial->info.directory, strlen(trial->info.directory));
    buffer_printf(out, "\n  %s, on %d rank%s: %" PRId64 " steps in %s", trial->info.status,
                  trial->info.world_size, trial->info.world_size == 1 ? "" : "s",
                  json_get_int(entry->overview, "steps", 0),
                  duration_brief(json_get_number(entry->overview, "time_total_s", 0)).text);
    size_t attempts = trial->record.attempts.count;
    if (attempts > 1)
        buffer_printf(out, ", over %zu attempts", attempts);
    if (trial->record.dropped)
        buffer_printf(out, "; %" PRId64 " values were dropped", trial->record.dropped);
    if (trial->record.failed_checkpoints)
        buffer_printf(out, "; %" PRId64 " checkpoint%s failed", trial->record.failed_checkpoints,
                      trial->record.failed_checkpoints == 1 ? "" : "s");
    /* An attempt that has not ended may have counted only its start. */
    bool has_ended = trial->record.status != TRIAL_RUNNING;
    if (trial->record.goodput && (has_ended || attempts > 1))
        buffer_printf(out, "\n  %s%s", has_ended ? "" : "as last recorded, ",
                      goodput_describe(&trial->record).text);
    append_parent(out, &trial->record);
    bool has_tags = json_array_size(entry_annotations(entry, "tags"));
    buffer_append_text(out, has_tags ? "\n  tags:" : "");
    tags_append(out, entry->annotations);
    if (json_array_size(entry_annotations(entry, "notes"))) {
        buffer_append_text(out, "\nnotes");
        notes_append(out, entry->annotations);
    }
    buffer_append_text(out, json_object_size(trial->params) ? "\nparameters\n" : "");
    FOR_EACH_MEMBER (trial->params, name, value) {
        buffer_append_text(out, "  ");
        buffer_append_printable(out, name, strlen(name));
        buffer_append_text(out, " = ");
        buffer_append_json(out, value, false);
        buffer_append_text(out, record_is_unread(&trial->record, name) ? " (unread)\n" : "\n");
    }
    buffer_append_char(out, '\n');
    overview_append_table(out, entry->overview, &trial->record, METRICS_SHOWN, true);
}

static path_t describe_start(const attempt_record_t *attempt)
{
    const char *name = attempt->checkpoint ? path_base_name(attempt->checkpoint) : NULL;
    if (attempt->first_step < 0)
        return path_format("it did not begin");
    path_t origin = !attempt->snapshot ? path_format("%s", name ? name : "the start")
                    : name             ? path_format("a snapshot, saved as %s", name)
                                       : path_format("a snapshot in memory");
    return path_format("step %" PRId64 ", from %s, on %d rank%s", attempt->first_step, origin.text,
                       attempt->world_size, attempt->world_size == 1 ? "" : "s");
}

static void append_attempts(buffer_t *out, const trial_record_t *record)
{
    size_t count = record->attempts.count, first = count - MIN(count, ATTEMPTS_SHOWN);
    for (size_t i = first; count > 1 && i < count; i++) {
        const attempt_record_t *attempt = &record->attempts.all[i];
        path_t start = describe_start(attempt);
        if (i == first)
            buffer_printf(out, first ? "\nattempts, the last %d\n" : "\nattempts\n",
                          ATTEMPTS_SHOWN);
        buffer_printf(out, "  %zu: ", i + 1);
        buffer_append_printable(out, start.text, strlen(start.text));
        if (attempt->failure && attempt->failure->step >= 0)
            buffer_printf(out, "; failed in step %" PRId64, attempt->failure->step);
        else if (attempt->status && attempt->status != TRIAL_RUNNING)
            buffer_printf(out, "; %s", trial_status_name(attempt->status));
        buffer_append_char(out, '\n');
    }
    for (size_t i = 0; i < record->skips.count; i++) {
        const skip_t *skip = &record->skips.all[i];
        buffer_printf(out, "%s  %" PRId64 " data step%s, from %" PRId64 " on\n",
                      i ? "" : "\nleft out\n", skip->count, skip->count == 1 ? "" : "s",
                      skip->first);
    }
}

static void append_changes(buffer_t *out, const trial_record_t *record)
{
    size_t start = out->size;
    for (size_t i = 1; i < record->attempts.count; i++) {
        const attempt_record_t *attempt = &record->attempts.all[i],
                               *before = attempts_own(record, i);
        strings_auto_t changes = {0};
        if (attempt->first_step >= 0 && before->first_step >= 0)
            attempts_list_changes(before, attempt, &changes);
        if (changes.count)
            buffer_printf(out, "%s  attempt %zu, %s step %" PRId64 "\n",
                          out->size == start ? "\nchanges\n" : "", i + 1,
                          attempt->took_no_step ? "which trained nothing, at" : "from",
                          attempt->first_step);
        for (size_t change = 0; change < changes.count; change++)
            buffer_printf(out, "    %s\n", changes.all[change]);
    }
}

static void describe_code(buffer_t *out, const attempt_record_t *attempt, const char *commit)
{
    if (commit)
        buffer_printf(out, "    git commit %s%s\n", commit,
                      attempt->git_clean ? ", with no uncommitted changes" : "");
    if (attempt->git_diff)
        buffer_printf(out, "    uncommitted changes in %s\n", attempt->git_diff);
    if (attempt->build_id)
        buffer_printf(out, "    build id %s\n", attempt->build_id);
}

/* Only for an attempt whose code is not that of the one before. */
static void append_code(buffer_t *out, const trial_record_t *record)
{
    buffer_auto_t before = {0}, own = {0};
    size_t start = out->size;
    for (size_t i = 0; i < record->attempts.count; i++) {
        const attempt_record_t *attempt = &record->attempts.all[i];
        /* Release 0.1 recorded only the latest attempt's commit. */
        bool lacks_commit = !attempt->git_commit && attempt == record_last_attempt(record);
        buffer_clear(&own);
        describe_code(&own, attempt, lacks_commit ? record->git_commit : attempt->git_commit);
        if (own.size && !text_equals(buffer_text(&own), buffer_text(&before)))
            buffer_printf(out, "%s  from attempt %zu\n%s", out->size == start ? "\ncode\n" : "",
                          i + 1, buffer_text(&own));
        SWAP(before, own);
    }
}

static void append_failure(buffer_t *out, const train_trial_t *trial)
{
    const json_t *failure = json_object_get(trial->record.source, "failure");
    if (!json_is_object(failure))
        return;
    buffer_append_text(out, "\nfailure\n");
    if (trial_append_error(trial, MOST_ERROR_BYTES, out) != TRAIN_OK)
        buffer_append_json(out, failure, true);
}

static train_status_t append_chart(buffer_t *out, train_rows_t *rows, const char *metric)
{
    size_t columns = output_columns() ? output_columns() : CHART_COLUMNS;
    chart_t chart = {.columns = MIN(MAX(columns, NARROWEST_CHART), CHART_COLUMNS),
                     .rows = CHART_ROWS};
    json_auto_t *metrics = or_die(metric ? json_pack("[s]", metric) : json_array());
    AUTO(curve_free) curve_t curve = {0};
    train_status_t status = chart_read_curves(&chart, rows, metrics, &curve);
    if (curve.series.count) {
        buffer_printf(out, "\n%s\n", metric);
        chart_append(out, &chart, &(const curve_t *){&curve}, 1);
    }
    return status;
}

static void append_line(buffer_t *out, train_rows_t *rows, const train_row_t *row,
                        const command_line_t *given)
{
    if (flag_values(given, "json")) {
        row_format(out, (row_t *)rows->current, rows->trial->info.world_size);
        return;
    }
    const char *only = flag_text(given, "metric", NULL);
    size_t start = out->size, shown = 0;
    buffer_printf(out, "step %" PRId64, row->step);
    const train_value_t *value;
    for (size_t i = 0; (value = train_rows_value(rows, i)); i++)
        if (only ? text_equals(value->name, only) : !text_starts_with(value->name, SYSTEM_PREFIX))
            buffer_printf(out, "%s %s %s", shown++ ? "," : ":", value->name,
                          number_brief(value->value).text);
    buffer_append_char(out, '\n');
    out->size = shown ? out->size : start;
}

static train_status_t follow(train_rows_t *rows, const command_line_t *given)
{
    buffer_auto_t text = {0};
    train_status_t status = TRAIN_OK;
    for (bool running = true; running && status == TRAIN_OK;
         clock_sleep(running ? FOLLOW_INTERVAL_S : 0)) {
        /* The status is read first, so that the last rows are not missed. */
        train_trial_t *now;
        const train_row_t *row;
        if ((status = train_trial_open(rows->trial->info.directory, &now)) != TRAIN_OK)
            break;
        running = now->status == TRIAL_RUNNING;
        for (; (status = train_rows_next(rows, &row)) == TRAIN_OK && row; print_raw(&text, 1 << 16))
            append_line(&text, rows, row, given);
        print_raw(&text, 0);
        if (!running)
            say("the trial is %s", now->info.status);
        train_trial_close(now);
    }
    return status;
}

static train_status_t show(const command_line_t *given, const catalog_t *catalog,
                           train_rows_t *rows)
{
    entry_t *entry = &catalog->entries[0];
    bool as_json = flag_values(given, "json"), follows = flag_values(given, "follow");
    const char *metric = flag_text(given, "metric", NULL);
    json_auto_t *scores = NULL;
    TRY(metric ? given_scores_load_curves(entry->trial->info.directory, &scores) : TRAIN_OK);
    if (metric && !follows && !entry_metric(entry, metric, "last")
        && !json_object_get(scores, metric))
        return FAIL(TRAIN_ERR_FORMAT, "the trial has no metric '%s'", metric);
    if (annotations_read(entry->trial->info.directory, &entry->annotations) != TRAIN_OK)
        complain(EXIT_BAD_TRIAL);
    buffer_auto_t text = {0};
    json_auto_t *leading = catalog_leading_metrics(catalog, 1),
                *object = entry_to_annotated_json(entry);
    append_facts(&text, entry);
    append_attempts(&text, &entry->trial->record);
    append_changes(&text, &entry->trial->record);
    train_status_t status =
        as_json ? TRAIN_OK
                : append_chart(&text, rows,
                               metric ? metric : json_string_value(json_array_get(leading, 0)));
    json_object_set_new(object, "texts", show_texts(entry->trial, &text));
    json_object_set_new(object, "checkpoints", show_checkpoints(entry->trial, &text));
    json_object_update_missing(object, entry->trial->record.source);
    append_code(&text, &entry->trial->record);
    append_failure(&text, entry->trial);
    if (!as_json)
        print_lines(&text);
    else if (!follows)
        print_json(json_incref(object));
    return status == TRAIN_OK && follows ? follow(rows, given) : status;
}

static int run(const command_line_t *given)
{
    catalog_auto_t catalog = catalog_open(given, true);
    train_rows_t *rows = NULL;
    int exit_status = catalog.count ? 0 : EXIT_BAD_TRIAL;
    if (catalog.count
        && (train_rows_open(catalog.entries[0].trial, &rows) != TRAIN_OK
            || show(given, &catalog, rows) != TRAIN_OK))
        exit_status = complain(EXIT_BAD_TRIAL);
    train_rows_close(rows);
    return exit_status;
}

static const flag_t flags[] = {
    {"metric", "NAME", "What to chart. Default: the first that has a best value", 0},
    {"follow", NULL, "Then print new rows until the trial ends; with --json, every row", 0},
    JSON_FLAG,
    {0},
};

const command_t show_command = {
    "show", "[TRIAL]", "Show a trial's summary, chart, texts, checkpoints and failure", flags, run};
