#include "scan/printed_rows.h"

#include "store/writer/trial_files.h"
#include "tools/memory.h"
#include "tune/pruner.h"
#include "ui/terminal.h"

/* How long a step waits for the lines of other ranks. Later ones make a further row. */
#define HOLD_S 0.15

struct printed_rows {
    trial_files_setup_t setup;
    const launch_spec_t *spec;
    LIST_OF(printed_value_t) held;

    trial_files_t *files; /* NULL until there is a value, whose step is where the attempt starts */
    bool cannot_open;
    atomic_bool has_begun;
    _Atomic int64_t first_step, latest_step;
    const char *_Atomic loss;
    guard_t guard;
    loss_watch_t losses;
    stopwatch_t stopwatch;
    publisher_t publisher;
    pruner_run_t pruner;
};

printed_rows_t *printed_rows_create(trial_t *trial, const settings_t *settings,
                                    const launch_spec_t *spec, names_t *names)
{
    printed_rows_t *rows = or_die(memory_zeroed(1, sizeof *rows));
    rows->spec = spec;
    rows->setup =
        (trial_files_setup_t){trial,
                              names,
                              settings,
                              trial->record.world_size,
                              .stepping = {&rows->has_begun, &rows->first_step, &rows->latest_step},
                              .observe_row = spec->pruning ? pruner_run_observe : NULL,
                              .observer = &rows->pruner,
                              .origin_ms = clock_now_ms(),
                              .guard = &rows->guard,
                              .losses = &rows->losses,
                              .stopwatch = &rows->stopwatch,
                              .loss = &rows->loss};
    stopwatch_begin_training(&rows->stopwatch);
    publisher_init(&rows->publisher, trial->directory, (retention_t){0});
    return rows;
}

void printed_rows_add(printed_rows_t *rows, printed_value_t value)
{
    ARRAY_NEED(rows->held.all, rows->held.capacity, rows->held.count + 1);
    rows->held.all[rows->held.count++] = value;
}

static void take_frame(printed_rows_t *rows, buffer_t *stream)
{
    frame_t frame = {0};
    if (frame_next(stream, &(size_t){0}, &frame))
        trial_files_take(rows->files, &frame);
    buffer_clear(stream);
}

/* A program that resumes from files of its own keeps the rows from before the step that it prints
 * first. */
static train_status_t open_files(printed_rows_t *rows, int64_t step)
{
    trial_record_t *record = &rows->setup.trial->record;
    rows->setup.start.step = step;
    rows->first_step = record->first_step >= 0 ? MIN(record->first_step, step) : step;
    rows->latest_step = step;
    rows->has_begun = true;
    record_last_attempt(record)->world_size = record->world_size;
    TRY(guard_open(&rows->guard, rows->setup.settings, rows->setup.names, &rows->publisher));
    TRY(pruner_run_open(&rows->pruner, rows->spec->pruning, rows->setup.names));
    TRY(trial_files_open(&rows->setup, &rows->files));

    json_auto_t *note = or_die(json_pack("{sO?}", NOTE_PARAMS, rows->spec->used_params));
    AUTO_FREE char *text = or_die(json_to_text(note));
    buffer_auto_t stream = {0};
    frame_append(&stream, FRAME_NOTE, text, strlen(text));
    take_frame(rows, &stream);
    return TRAIN_OK;
}

static int compare_values(const void *left, const void *right)
{
    const printed_value_t *a = left, *b = right;
    const int64_t gaps[] = {a->step - b->step, a->own_step - b->own_step,
                            (int64_t)a->name->id - b->name->id, a->rank - b->rank};
    for (size_t i = 0; i < COUNT_OF(gaps); i++)
        if (gaps[i])
            return gaps[i] < 0 ? -1 : 1;
    return (a->time > b->time) - (a->time < b->time);
}

/* The values are sorted, and all for one row. */
static void write_row(printed_rows_t *rows, const printed_value_t *first,
                      const printed_value_t *end)
{
    AUTO(cell_table_free) cell_table_t cells = {0};
    buffer_auto_t stream = {0};
    for (const printed_value_t *at = first, *own = first; own < end; own = at) {
        cell_t cell, *merged = or_die(cell_table_get(&cells, own->name->id));
        for (cell_clear(&cell); at < end && at->name == own->name && at->rank == own->rank; at++)
            cell_add(&cell, at->value, 1, TRAIN_REDUCE_MEAN);
        cell_seal(&cell, own->rank, TRAIN_REDUCE_MEAN);
        cell_merge(merged, &cell);
    }
    segment_head_t head = {{first->step, 0},
                           first->own_step,
                           (int64_t)(first->time * 1000) - rows->setup.origin_ms,
                           first->rank,
                           first->step < rows->latest_step};
    rows->latest_step = MAX(rows->latest_step, first->step);
    frame_append_cells(&stream, FRAME_SEGMENT, &head, &cells);
    take_frame(rows, &stream);
}

static void write_held(printed_rows_t *rows, double printed_by)
{
    int64_t last_due = -1;
    for (size_t i = 0; i < rows->held.count; i++)
        last_due =
            rows->held.all[i].time <= printed_by ? MAX(last_due, rows->held.all[i].step) : last_due;
    if (last_due < 0)
        return;
    ARRAY_SORT(rows->held.all, rows->held.count, compare_values);
    if (!rows->files && !rows->cannot_open && open_files(rows, rows->held.all->step) != TRAIN_OK) {
        terminal_say("--scan cannot store its numbers: %s", train_last_error());
        rows->cannot_open = true;
    }
    const printed_value_t *first = rows->held.all, *end = first + rows->held.count;
    for (const printed_value_t *at = first; first < end && first->step <= last_due; first = at) {
        while (at < end && at->step == first->step && at->own_step == first->own_step)
            at++;
        if (rows->files)
            write_row(rows, first, at);
    }
    rows->held.count = (size_t)(end - first);
    memmove(rows->held.all, first, rows->held.count * sizeof *first);
}

void printed_rows_tend(printed_rows_t *rows)
{
    write_held(rows, clock_now() - HOLD_S);
    if (!rows->files)
        return;
    trial_files_flush(rows->files); /* it warns, and keeps the rows for the next try */
    trial_files_maintain(rows->files);
}

bool printed_rows_have_begun(const printed_rows_t *rows)
{
    return rows->files;
}

trial_status_t printed_rows_verdict(const printed_rows_t *rows)
{
    return rows->guard.has_tripped                     ? TRIAL_FAILED
           : rows->pruner.decision == TRAIN_STOP_SWEEP ? TRIAL_STOPPED
                                                       : TRIAL_UNKNOWN;
}

void printed_rows_finish(printed_rows_t *rows, trial_status_t status)
{
    write_held(rows, INFINITY);
    if (rows->files && trial_files_flush(rows->files) != TRAIN_OK)
        trial_files_discard(rows->files);
    for (bool done = !rows->files; !done;)
        if (trial_files_finish(rows->files, status, NULL, &done) != TRAIN_OK
            && !rows->guard.has_tripped)
            terminal_say("%s", train_last_error());
    trial_files_destroy(rows->files);
    free(rows->guard.metrics);
    free(rows->losses.losses.all);
    free(rows->held.all);
    free(rows);
}
