#include "store/writer/trial_files.h"

#include "aggregate/row_builder.h"
#include "store/file_names.h"
#include "store/rows/history.h"
#include "store/rows/line_watch.h"
#include "store/rows/rewind.h"
#include "store/views/views.h"

#define WATCH_INTERVAL_S 1.0
enum {
    LEAST_CLOCK_JUMP_MS = 1000
};

struct trial_files {
    trial_t *trial;
    int world_size;
    row_builder_t builder;
    int64_t origin_ms;
    void (*observe_row)(void *observer, const row_t *row);
    void *observer;
    guard_t *guard;
    loss_watch_t *losses;
    view_facts_t facts;
    views_t *views;

    line_writer_t results, summaries;
    line_watch_t results_watch, summaries_watch;
    double next_watch;
    bool is_finishing;
    saved_error_t last_check;
    int64_t summaries_step;

    char checkpoint[32]; /* a name that a line of this step has yet to carry */
    int64_t checkpoint_step;

    position_t position, mark_after;
    bool owes_mark;

    progress_notes_t notes;
    const char *_Atomic *loss;
    uint64_t dropped_by_ranks, dropped_here;
    bool warned, has_durable_path;
};

/* One warning is enough: the files of a trial share a disk, and fail together. */
static train_status_t warn_once(trial_files_t *files, train_status_t status)
{
    /* If the whole trial has gone, that is the cause, whichever write was the first to meet it. */
    if (status != TRAIN_OK && !files->warned) {
        saved_error_t failure = error_save(status);
        lock_confirm(files->trial->lock);
        if (trial_check_held(files->trial) == TRAIN_OK)
            error_restore(&failure);
    }
    if (lock_is_lost_for_good(files->trial->lock))
        atomic_store(files->loss, lock_describe_loss(files->trial->lock));
    else if (status != TRAIN_OK && !files->warned)
        say("%s. Training goes on, and writing resumes when it can; values that must be dropped "
            "meanwhile are counted in " TRIAL_FILE,
            train_last_error());
    files->warned |= status != TRAIN_OK;
    return status;
}

static train_status_t show_earlier_rows(const trial_files_t *files)
{
    history_t *history;
    const row_t *row;
    TRY(history_open(files->trial->directory, &files->trial->record, files->builder.names,
                     &history));
    train_status_t status;
    while ((status = history_next(history, &row)) == TRAIN_OK && row)
        files->observe_row(files->observer, row);
    history_close(history);
    return status;
}

/* Timestamps follow the wall clock when it is set, but not a tick between two readings. */
static void follow_wall_clock(trial_files_t *files)
{
    int64_t origin_unix_ms = clock_unix_ms() - (clock_now_ms() - files->origin_ms);
    if (imaxabs(origin_unix_ms - files->builder.origin_unix_ms) > LEAST_CLOCK_JUMP_MS)
        files->builder.origin_unix_ms = origin_unix_ms;
}

static train_status_t open_lines(trial_files_t *files, const results_tail_t *tail, int64_t step)
{
    const char *directory = files->trial->directory;
    line_writer_close(&files->results);
    line_writer_close(&files->summaries);
    files->results = (line_writer_t){path_join(directory, RESULTS_FILE), .size = tail->size};
    files->summaries =
        (line_writer_t){path_join(directory, SUMMARIES_FILE), .size = tail->summaries_size};
    files->summaries_step = tail->summaries_step;
    files->results_watch = (line_watch_t){&files->results, files->world_size, step,
                                          .earlier_steps = (uint64_t)tail->last.iteration};
    files->summaries_watch = (line_watch_t){&files->summaries, .first_step = step};
    TRY(line_writer_open(&files->results));
    return tail->summaries_size ? line_writer_open(&files->summaries) : TRAIN_OK;
}

train_status_t trial_files_restart(trial_files_t *files, const trial_start_t *start)
{
    trial_t *trial = files->trial;
    const json_t *saved = start->manifest ? start->manifest->rows : NULL;
    results_tail_t tail;
    bool unchanged;
    TRY(results_rewind(trial->directory, start->step, saved, &tail, &unchanged));
    TRY(progress_notes_restart(&files->notes, start));
    TRY(open_lines(files, &tail, start->step));
    guard_restore(files->guard, json_object_get(saved, "guard"));
    TRY(files->observe_row ? show_earlier_rows(files) : TRAIN_OK);
    files->builder.last = tail.last;
    /* The time that the rewind has taken was not spent on training. */
    files->builder.origin_total_ms = tail.last.time_total_ms - (clock_now_ms() - files->origin_ms);
    follow_wall_clock(files);

    views_t *views = views_create(trial->directory, &files->facts);
    if (!views)
        return FAIL_MEMORY();
    views_destroy(files->views);
    files->views = views;
    if (unchanged)
        views_restore(views, json_object_get(saved, "views"), start->step);
    /* A new trial's views are made now, so that a bad place for them fails the start. */
    train_status_t status = TRAIN_OK;
    if (!tail.size)
        views_work(views, 0, &status);
    return status;
}

static train_status_t open_files(trial_files_t *files, const trial_files_setup_t *setup)
{
    trial_t *trial = setup->trial;
    if (setup->settings->monitors || !trial->record.views)
        TRY(views_locate(trial->directory, setup->settings->monitors, &trial->record));
    TRY(views_claim(trial->directory, &trial->record));
    trial->record.views_complete = false;
    TRY(progress_notes_open(&files->notes, trial, setup->stepping, setup->stopwatch));
    files->facts = (view_facts_t){setup->names, &trial->record, files->notes.params.own, false};
    return trial_files_restart(files, &setup->start);
}

train_status_t trial_files_open(const trial_files_setup_t *setup, trial_files_t **out)
{
    trial_files_t *files = memory_zeroed(1, sizeof *files);
    if (!files)
        return FAIL_MEMORY();
    files->trial = setup->trial;
    files->world_size = setup->world_size;
    files->observe_row = setup->observe_row;
    files->observer = setup->observer;
    files->loss = setup->loss;
    files->guard = setup->guard;
    files->losses = setup->losses;
    files->origin_ms = setup->origin_ms;
    files->builder.names = setup->names;
    train_status_t status = open_files(files, setup);
    if (status == TRAIN_OK)
        *out = files;
    else
        trial_files_destroy(files);
    return status;
}

void trial_files_destroy(trial_files_t *files)
{
    if (!files)
        return;
    views_destroy(files->views);
    row_builder_free(&files->builder);
    line_writer_close(&files->results);
    line_writer_close(&files->summaries);
    trial_params_close(&files->notes.params);
    free(files);
}

/* Takes back a line, begun at `start`, for which memory ran out. */
static bool keep_line(trial_files_t *files, line_writer_t *file, size_t start, uint64_t values)
{
    bool whole = !file->pending.failed;
    if (!whole)
        file->pending.size = start;
    file->pending.failed = false;
    *(whole ? &file->pending_values : &files->dropped_here) += values;
    return whole;
}

static void append_row(trial_files_t *files, row_t *row)
{
    if (files->guard->count && guard_check(files->guard, row, &files->trial->record))
        warn_once(files, progress_notes_fail(&files->notes, guard_failure(files->guard)));
    if (!atomic_load_explicit(&files->guard->has_tripped, memory_order_relaxed))
        loss_watch_check(files->losses, row);
    if (files->checkpoint[0] && row->head.step == files->checkpoint_step
        && row->head.at_step == row->head.step) {
        memcpy(row->head.checkpoint, files->checkpoint, sizeof files->checkpoint);
        files->checkpoint[0] = '\0';
    }
    if (files->observe_row)
        files->observe_row(files->observer, row);
    size_t start = files->results.pending.size;
    row_format(&files->results.pending, row, files->world_size);
    if (keep_line(files, &files->results, start, files->builder.row_values))
        views_add(files->views, row);
}

static void take_attachments(trial_files_t *files, const frame_t *frame)
{
    segment_reader_t items = segment_items(frame);
    segment_skip_cells(&items);
    for (attachment_t attachment; segment_next_attachment(&items, &attachment);) {
        row_head_t head = row_builder_head(&files->builder, frame);
        size_t start = files->summaries.pending.size;
        attachment_format_line(&files->summaries.pending, &head,
                               names_get(files->builder.names, attachment.id), &attachment);
        files->summaries_step = MAX(files->summaries_step, head.at_step);
        if (keep_line(files, &files->summaries, start, 1))
            views_attach(files->views, &head, &attachment);
    }
}

static void take_segment(trial_files_t *files, const frame_t *frame)
{
    row_t *row = row_builder_take(&files->builder, frame);
    if (UNLIKELY(files->notes.params.attempt->took_no_step))
        progress_notes_see_step(&files->notes, segment_head(frame).position.step);
    /* TensorBoard keeps the first parameters that it sees, so they cannot wait for a save. */
    if (UNLIKELY(files->notes.has_changed))
        trial_params_record_unread(&files->notes.params);
    if (row) {
        int64_t since_origin_ms =
            files->builder.last.time_total_ms - files->builder.origin_total_ms;
        files->notes.last_step_began = (double)(files->origin_ms + since_origin_ms) / 1000;
        append_row(files, row);
    }
    take_attachments(files, frame);
}

static void take_note(trial_files_t *files, const frame_t *frame)
{
    json_auto_t *note = NULL;
    error_report(json_read(frame->payload, frame->size, 0, NULL, &note));
    progress_notes_take(&files->notes, note);
    const json_t *mark = json_object_get(note, NOTE_MARK);
    if (mark)
        files->mark_after = (position_t){json_integer_value(json_array_get(mark, 0)),
                                         json_integer_value(json_array_get(mark, 1))};
    files->owes_mark |= mark != NULL;
    FOR_EACH_MEMBER (json_object_get(note, NOTE_CHECKPOINT), name, next_step) {
        snprintf(files->checkpoint, sizeof files->checkpoint, "%s", name);
        files->checkpoint_step = json_integer_value(next_step) - 1;
    }
}

void trial_files_take(trial_files_t *files, const frame_t *frame)
{
    if (frame->type == FRAME_SEGMENT) {
        take_segment(files, frame);
    } else if (frame->type == FRAME_SAMPLE) {
        row_builder_take_sample(&files->builder, frame);
    } else if (frame->type == FRAME_NOTE) {
        take_note(files, frame);
    } else if (frame->type == FRAME_PROGRESS) {
        progress_t progress;
        memcpy(&progress, frame->payload, sizeof progress);
        files->dropped_by_ranks = progress.dropped;
    } else if (frame->type == FRAME_SYNC) {
        guard_warn_if_idle(files->guard, &files->trial->record, false);
        if (files->checkpoint[0])
            append_row(files, row_builder_blank(&files->builder, files->checkpoint_step));
    }
}

static bool has_pending(const trial_files_t *files)
{
    return files->results.pending.size || files->summaries.pending.size;
}

/* Not before each write: on a network file system, a look at a file waits for its pages. A later
 * look is as good, since the open file keeps what was written to it. */
static train_status_t watch_files(trial_files_t *files, bool thorough)
{
    bool edited = false;
    files->next_watch = clock_now() + WATCH_INTERVAL_S;
    lock_confirm(files->trial->lock);
    TRY(trial_check_held(files->trial));
    train_status_t status = line_watch_check(&files->results_watch, &edited);
    if (status == TRAIN_OK)
        status = line_watch_check(&files->summaries_watch, &edited);
    if (edited)
        views_start_over(files->views);
    if (!has_pending(files))
        views_inspect(files->views, thorough);
    return status;
}

train_status_t trial_files_flush(trial_files_t *files)
{
    if (!has_pending(files))
        return TRAIN_OK;
    TRY(warn_once(files, trial_check_held(files->trial)));
    TRY(warn_once(files, files->notes.are_urgent ? progress_notes_save(&files->notes) : TRAIN_OK));
    TRY(warn_once(files, line_writer_flush(&files->results)));
    TRY(warn_once(files, line_writer_flush(&files->summaries)));
    views_flush(files->views);
    return TRAIN_OK;
}

void trial_files_discard(trial_files_t *files)
{
    files->dropped_here +=
        line_writer_discard(&files->results) + line_writer_discard(&files->summaries);
    views_invalidate(files->views);
}

static train_status_t sync_files(trial_files_t *files)
{
    TRY(line_writer_sync(&files->results));
    return line_writer_sync(&files->summaries);
}

/* Any of them may be new. Those that we may not write to have no new entry of ours. */
static void sync_parents(const char *directory)
{
    for (path_t path = path_parent(directory); strlen(path.text) > 1; path = path_parent(path.text))
        if (access(path.text, W_OK) == 0)
            path_sync(path.text);
}

static train_status_t describe_rows(const trial_files_t *files, json_t **state)
{
    *state = results_tail_to_json(&(results_tail_t){files->results.size, files->builder.last,
                                                    files->summaries.size, files->summaries_step});
    if (json_object_set_new(*state, "views", views_save(files->views))
        || (files->guard->count && json_object_set_new(*state, "guard", guard_save(files->guard))))
        return FAIL_MEMORY();
    return TRAIN_OK;
}

train_status_t trial_files_sync(trial_files_t *files, json_t **state)
{
    TRY(watch_files(files, false));
    TRY(sync_files(files));
    if (!files->has_durable_path)
        sync_parents(files->trial->directory);
    files->has_durable_path = true;
    TRY(progress_notes_save(&files->notes)); /* retention is about to read the record */
    return describe_rows(files, state);
}

bool trial_files_reach_mark(trial_files_t *files, const frame_t *frame)
{
    progress_t reached = {0};
    if (frame && frame->type == FRAME_SEGMENT)
        reached.position = segment_head(frame).position;
    else if (frame && frame->type == FRAME_PROGRESS)
        memcpy(&reached, frame->payload, sizeof reached);
    if (position_before(files->position, reached.position))
        files->position = reached.position;
    return files->owes_mark && position_before(files->mark_after, files->position);
}

train_status_t trial_files_mark(trial_files_t *files, json_t **mark)
{
    json_auto_t *rows = NULL, *results = NULL, *summaries = NULL;
    files->owes_mark = false;
    if (has_pending(files) || guard_has_doubts(files->guard)
        || atomic_load(&files->losses->bad_count))
        return TRAIN_OK;
    TRY(files->notes.are_urgent ? progress_notes_save(&files->notes) : TRAIN_OK);
    TRY(line_writer_carry(&files->results, &results));
    TRY(line_writer_carry(&files->summaries, &summaries));
    TRY(describe_rows(files, &rows));
    *mark = json_pack("{sO sI s{sO sO}}", "rows", rows, "finite_step",
                      (json_int_t)atomic_load(&files->guard->finite_step), "carried", RESULTS_FILE,
                      results, SUMMARIES_FILE, summaries);
    return *mark ? TRAIN_OK : FAIL_MEMORY();
}

static uint64_t dropped_in_attempt(const trial_files_t *files)
{
    return files->dropped_by_ranks + files->dropped_here + files->builder.dropped
           + files->results_watch.lost_values + files->summaries_watch.lost_values;
}

double trial_files_maintain(trial_files_t *files)
{
    double now = clock_now();
    follow_wall_clock(files);
    if (now >= files->next_watch)
        warn_once(files, watch_files(files, false));
    progress_notes_count_dropped(&files->notes, dropped_in_attempt(files));
    double idle_s = WATCH_INTERVAL_S;
    warn_once(files, progress_notes_maintain(&files->notes, now, &idle_s));
    if (has_pending(files) || lock_was_lost(files->trial->lock))
        return idle_s;
    train_status_t status;
    idle_s = views_work(files->views, idle_s, &status);
    warn_once(files, status);
    return idle_s;
}

/* Rows that are in no file which can be found are lost, however well they were written. */
static train_status_t check_at_end(trial_files_t *files)
{
    train_status_t status = watch_files(files, true);
    if (status == TRAIN_ERR_BUSY)
        say("%s, so this job's end is not recorded, and %" PRIu64 " logged values were dropped",
            train_last_error(), dropped_in_attempt(files));
    if (status == TRAIN_OK || status == TRAIN_ERR_BUSY)
        return status;
    line_watch_give_up(&files->results_watch);
    line_watch_give_up(&files->summaries_watch);
    return status;
}

train_status_t trial_files_finish(trial_files_t *files, trial_status_t state,
                                  const failure_t *failure, bool *done)
{
    *done = true;
    if (!files->is_finishing)
        files->last_check = error_save(check_at_end(files));
    if (!files->is_finishing)
        progress_notes_stop_clock(&files->notes, state);
    files->is_finishing = true;
    TRY(trial_check_held(files->trial));
    bool has_diverged = atomic_load(&files->guard->has_tripped);
    state = has_diverged ? TRIAL_FAILED : state;
    progress_notes_conclude(&files->notes, state);
    files->facts.succeeded = trial_status_is_success(state);
    train_status_t views_status = views_finish(files->views, done);
    if (!*done)
        return TRAIN_OK;
    if (views_status != TRAIN_OK && !files->warned)
        say("%s. " RESULTS_FILE " is whole, but the CSV or the event file is behind it",
            train_last_error());
    files->trial->record.views_complete = views_status == TRAIN_OK;

    progress_notes_count_dropped(&files->notes, dropped_in_attempt(files));
    if (dropped_in_attempt(files))
        say("%" PRIu64 " logged values were dropped", dropped_in_attempt(files));
    trial_params_warn_if_unused(&files->notes.params);
    if (files->facts.succeeded && !files->notes.params.attempt->took_no_step)
        guard_warn_if_idle(files->guard, &files->trial->record, true);
    loss_watch_report_at_end(files->losses);
    train_status_t status = sync_files(files);
    failure_t *divergence = guard_failure(files->guard);
    train_status_t saved =
        state ? trial_end_attempt(files->trial, state, divergence ? divergence : failure)
              : trial_save(files->trial);
    failure_destroy(divergence);
    TRY(saved);
    const parent_t *parent = files->trial->record.parent;
    if (parent && parent->checkpoint)
        hold_release_if_lapsed(parent->checkpoint, files->trial->directory);
    TRY(status);
    TRY(trial_params_save(&files->notes.params));
    return has_diverged ? FAIL(TRAIN_ERR_STATE, "the trial has failed: %s", files->guard->message)
                        : error_restore(&files->last_check);
}
