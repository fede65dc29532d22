#include "store/writer/trial_files.h"

#include "aggregate/row_builder.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/settings.h"
#include "store/file_names.h"
#include "store/rows/attachment_history.h"
#include "store/rows/line_writer.h"
#include "store/rows/rewind.h"
#include "store/views/views.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define RECORD_INTERVAL_S 1.0
#define IDLE_S 60.0

struct journal {
    trial_t *trial;
    int world_size;
    row_builder_t builder;
    referee_t *referee;
    view_facts_t facts;
    views_t *views;

    line_file_t results, summaries;
    uint64_t step_offset; /* where the rows of the latest step begin */
    int64_t summaries_step;

    char checkpoint[32]; /* a name that a line of this step has yet to carry */
    int64_t checkpoint_step;

    json_t *params, *earlier_params;
    bool params_changed, record_changed;
    double next_record_save;
    uint64_t dropped_earlier, dropped_by_ranks, dropped_here;
    bool warned, has_durable_path;
};

/* One warning is enough: the files of a trial share a disk, and fail together. */
static train_status_t warn_once(journal_t *journal, train_status_t status)
{
    if (status != TRAIN_OK && !journal->warned)
        say("%s. Training goes on, and writing resumes when it can; values that must be dropped "
            "meanwhile are counted in " TRIAL_FILE,
            train_last_error());
    journal->warned |= status != TRAIN_OK;
    return status;
}

static train_status_t save_params(journal_t *journal)
{
    TRY(json_store(path_join(journal->trial->directory, PARAMS_FILE).text, journal->params, true));
    journal->params_changed = false;
    return TRAIN_OK;
}

static train_status_t open_params(journal_t *journal, const journal_setup_t *setup)
{
    path_t path = path_join(setup->trial->directory, PARAMS_FILE);
    json_t *stored = NULL, *given = settings_given_params(setup->settings);
    if (path_exists(path.text))
        json_load_object(path.text, &stored);
    journal->params = stored ? json_deep_copy(stored) : json_object();
    int failed = json_object_update(journal->params, given);
    journal->params_changed = !json_equal(stored, journal->params);
    json_decref(given);
    if (json_array_size(json_object_get(setup->trial->record, "attempts")) > 1)
        journal->earlier_params = stored;
    else
        json_decref(stored);
    if (failed)
        return FAIL_MEMORY();
    return journal->params_changed ? save_params(journal) : TRAIN_OK;
}

static void remove_scratch_files(const char *directory)
{
    listing_t listing;
    directory_list(directory, SCRATCH_PREFIX, &listing);
    for (size_t i = 0; i < listing.count; i++)
        path_remove(path_join(directory, listing.names[i]).text);
    listing_free(&listing);
}

static train_status_t open_files(journal_t *journal, const journal_setup_t *setup)
{
    trial_t *trial = setup->trial;
    const json_t *monitors = json_object_get(setup->settings, "monitors");
    remove_scratch_files(trial->directory);
    if (monitors || !json_object_get(trial->record, "views"))
        TRY(trial_set(trial, "views", views_locations(trial->directory, monitors)));
    TRY(trial_set(trial, "views_complete", json_false()));
    TRY(open_params(journal, setup));

    const json_t *saved = json_object_get(setup->manifest, "rows");
    results_tail_t tail;
    bool unchanged;
    TRY(results_rewind(trial->directory, setup->first_step, saved, &tail, &unchanged));
    TRY(trial_save(trial));
    journal->results = (line_file_t){path_join(trial->directory, RESULTS_FILE), .size = tail.size};
    journal->summaries =
        (line_file_t){path_join(trial->directory, SUMMARIES_FILE), .size = tail.summaries_size};
    journal->summaries_step = tail.summaries_step;
    journal->step_offset = tail.size;
    TRY(referee_catch_up(setup->referee, trial->directory, trial->record, setup->names));
    journal->builder.last = tail.last;
    journal->builder.start_ms = clock_unix_ms() - tail.last.time_total_ms;

    journal->facts = (view_facts_t){setup->names, trial->record, journal->params, false};
    if (!(journal->views = views_create(trial->directory, &journal->facts)))
        return FAIL_MEMORY();
    if (unchanged)
        views_restore(journal->views, json_object_get(saved, "views"), setup->first_step);
    /* A new trial's views are made now, so that a bad place for them fails the start. */
    train_status_t status = TRAIN_OK;
    if (!tail.size)
        views_work(journal->views, 0, &status);
    return status;
}

train_status_t journal_open(const journal_setup_t *setup, journal_t **out)
{
    journal_t *journal = memory_zeroed(1, sizeof *journal);
    if (!journal)
        return FAIL_MEMORY();
    journal->trial = setup->trial;
    journal->world_size = setup->world_size;
    journal->referee = setup->referee;
    journal->builder.names = setup->names;
    journal->dropped_earlier = (uint64_t)json_get_int(setup->trial->record, "dropped", 0);
    train_status_t status = open_files(journal, setup);
    if (status == TRAIN_OK)
        *out = journal;
    else
        journal_destroy(journal);
    return status;
}

void journal_destroy(journal_t *journal)
{
    if (!journal)
        return;
    views_destroy(journal->views);
    row_builder_free(&journal->builder);
    line_file_close(&journal->results);
    line_file_close(&journal->summaries);
    json_decref(journal->params);
    json_decref(journal->earlier_params);
    free(journal);
}

/* Takes back a line, begun at `start`, for which memory ran out. */
static bool keep_line(journal_t *journal, line_file_t *file, size_t start, uint64_t values)
{
    bool whole = !file->pending.failed;
    if (!whole)
        file->pending.size = start;
    file->pending.failed = false;
    *(whole ? &file->pending_values : &journal->dropped_here) += values;
    return whole;
}

static void append_row(journal_t *journal, row_t *row)
{
    if (journal->checkpoint[0] && row->head.step == journal->checkpoint_step
        && row->head.at_step == row->head.step) {
        memcpy(row->head.checkpoint, journal->checkpoint, sizeof journal->checkpoint);
        journal->checkpoint[0] = '\0';
    }
    referee_see(journal->referee, row, journal->builder.names);
    size_t start = journal->results.pending.size;
    row_format(&journal->results.pending, row, journal->world_size);
    if (keep_line(journal, &journal->results, start, journal->builder.row_values))
        views_add(journal->views, row);
}

static void take_attachments(journal_t *journal, const frame_t *frame)
{
    segment_reader_t items = segment_items(frame);
    segment_skip_cells(&items);
    for (attachment_t attachment; segment_next_attachment(&items, &attachment);) {
        row_head_t head = row_builder_head(&journal->builder, frame);
        size_t start = journal->summaries.pending.size;
        attachment_format_line(&journal->summaries.pending, &head,
                               names_get(journal->builder.names, attachment.id), &attachment);
        journal->summaries_step = GREATER(journal->summaries_step, head.at_step);
        if (keep_line(journal, &journal->summaries, start, 1))
            views_attach(journal->views, &head, &attachment);
    }
}

static void take_segment(journal_t *journal, const frame_t *frame)
{
    int64_t previous_step = journal->builder.last.at_step;
    row_t *row = row_builder_take(&journal->builder, frame);
    if (journal->builder.last.at_step != previous_step)
        journal->step_offset = journal->results.size + journal->results.pending.size;
    if (row)
        append_row(journal, row);
    take_attachments(journal, frame);
}

static void take_params(journal_t *journal, json_t *news)
{
    const char *name;
    json_t *value;
    json_object_foreach (news, name, value) {
        const json_t *earlier = json_object_get(journal->earlier_params, name);
        if (earlier && !json_same_value(earlier, value)) {
            char *was = json_to_text(earlier), *now = json_to_text(value);
            if (was && now)
                say("the parameter \"%s\" has changed from %s to %s", name, was, now);
            free(was);
            free(now);
        }
        journal->params_changed |= !json_equal(json_object_get(journal->params, name), value);
        json_object_set(journal->params, name, value);
    }
}

static void take_note(journal_t *journal, const frame_t *frame)
{
    json_t *note;
    error_report(json_read(frame->payload, frame->size, 0, NULL, &note));
    const json_t *checkpoint = json_object_get(note, "checkpoint");
    take_params(journal, json_object_get(note, "params"));
    if (json_object_update(journal->trial->record, json_object_get(note, "record")) == 0)
        journal->record_changed = true;
    json_t *record = journal->trial->record, *descriptions = json_object_get(note, "metrics");
    if (descriptions && !json_object_get(record, "metrics"))
        trial_set(journal->trial, "metrics", json_object());
    journal->record_changed |=
        json_object_update(json_object_get(record, "metrics"), descriptions) == 0;
    if (checkpoint) {
        snprintf(journal->checkpoint, sizeof journal->checkpoint, "%s",
                 json_get_text(checkpoint, "name", ""));
        journal->checkpoint_step = json_get_int(checkpoint, "next_step", 0) - 1;
    }
    json_decref(note);
}

void journal_take(journal_t *journal, const frame_t *frame)
{
    if (frame->type == FRAME_SEGMENT) {
        take_segment(journal, frame);
    } else if (frame->type == FRAME_SAMPLE) {
        row_builder_take_sample(&journal->builder, frame);
    } else if (frame->type == FRAME_NOTE) {
        take_note(journal, frame);
    } else if (frame->type == FRAME_PROGRESS) {
        progress_t progress;
        memcpy(&progress, frame->payload, sizeof progress);
        journal->dropped_by_ranks = progress.dropped;
    } else if (frame->type == FRAME_SYNC && journal->checkpoint[0]) {
        append_row(journal, row_builder_blank(&journal->builder, journal->checkpoint_step));
    }
}

static bool has_pending(const journal_t *journal)
{
    return journal->results.pending.size || journal->summaries.pending.size;
}

train_status_t journal_flush(journal_t *journal)
{
    if (!has_pending(journal))
        return TRAIN_OK;
    TRY(warn_once(journal, trial_check_held(journal->trial)));
    TRY(warn_once(journal, line_file_flush(&journal->results)));
    TRY(warn_once(journal, line_file_flush(&journal->summaries)));
    views_flush(journal->views);
    return TRAIN_OK;
}

void journal_discard(journal_t *journal)
{
    journal->dropped_here +=
        line_file_discard(&journal->results) + line_file_discard(&journal->summaries);
    journal->step_offset = journal->results.size;
    views_invalidate(journal->views);
}

static train_status_t sync_files(journal_t *journal)
{
    TRY(line_file_sync(&journal->results));
    TRY(line_file_sync(&journal->summaries));
    return journal->params_changed ? save_params(journal) : TRAIN_OK;
}

/* Any of them may be new. Those that we may not write to have no new entry of ours. */
static void sync_parents(const char *directory)
{
    for (path_t path = path_parent(directory); strlen(path.text) > 1; path = path_parent(path.text))
        if (access(path.text, W_OK) == 0)
            path_sync(path.text);
}

train_status_t journal_sync(journal_t *journal, json_t **state)
{
    TRY(sync_files(journal));
    if (!journal->has_durable_path)
        sync_parents(journal->trial->directory);
    journal->has_durable_path = true;
    /* Retention is about to look there for a metric's direction. */
    if (journal->record_changed)
        TRY(trial_save(journal->trial));
    journal->record_changed = false;
    *state =
        results_tail_to_json(&(results_tail_t){journal->results.size, journal->builder.last,
                                               journal->summaries.size, journal->summaries_step});
    if (json_object_set_new(*state, "step_offset", json_integer((json_int_t)journal->step_offset))
        || json_object_set_new(*state, "views", views_save(journal->views)))
        return FAIL_MEMORY();
    return TRAIN_OK;
}

static uint64_t dropped_in_attempt(const journal_t *journal)
{
    return journal->dropped_by_ranks + journal->dropped_here + journal->builder.dropped;
}

static void record_dropped(journal_t *journal)
{
    json_int_t dropped =
        (json_int_t)journal->dropped_earlier + (json_int_t)dropped_in_attempt(journal);
    if (dropped != json_get_int(journal->trial->record, "dropped", 0)) {
        trial_set(journal->trial, "dropped", json_integer(dropped));
        journal->record_changed = true;
    }
}

double journal_maintain(journal_t *journal)
{
    double now = clock_now();
    record_dropped(journal);
    if (now >= journal->next_record_save && (journal->params_changed || journal->record_changed)) {
        journal->next_record_save = now + RECORD_INTERVAL_S;
        if (journal->params_changed)
            warn_once(journal, save_params(journal));
        if (journal->record_changed)
            journal->record_changed = warn_once(journal, trial_save(journal->trial)) != TRAIN_OK;
    }
    double idle_s = journal->params_changed || journal->record_changed
                        ? GREATER(journal->next_record_save - now, 0)
                        : IDLE_S;
    if (has_pending(journal) || lock_was_lost(journal->trial->lock))
        return idle_s;
    train_status_t status;
    idle_s = views_work(journal->views, idle_s, &status);
    warn_once(journal, status);
    return idle_s;
}

train_status_t journal_finish(journal_t *journal, const char *state, json_t *failure, bool *done)
{
    *done = true;
    TRY(trial_check_held(journal->trial));
    journal->facts.succeeded = text_equals(state, "finished") || text_equals(state, "stopped");
    train_status_t views_status = views_finish(journal->views, done);
    if (!*done)
        return TRAIN_OK;
    if (views_status != TRAIN_OK && !journal->warned)
        say("%s. " RESULTS_FILE " is whole, but the CSV or the event file is behind it",
            train_last_error());
    trial_set(journal->trial, "views_complete", json_boolean(views_status == TRAIN_OK));

    record_dropped(journal);
    if (dropped_in_attempt(journal))
        say("%" PRIu64 " logged values were dropped", dropped_in_attempt(journal));
    train_status_t status = sync_files(journal);
    TRY(state ? trial_end_attempt(journal->trial, state, failure) : trial_save(journal->trial));
    return status;
}
