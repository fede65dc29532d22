#include "metrics/collector.h"

choice_t collector_choice(const collector_t *collector, uint32_t id)
{
    int chosen = id < collector->reduction_capacity ? collector->reductions[id] : 0;
    return chosen ? (choice_t){collector->rank, chosen - 1, NO_RANK}
                  : (choice_t){NO_RANK, TRAIN_REDUCE_MEAN, NO_RANK};
}

static train_reduction_t reduction_of(const collector_t *collector, uint32_t id)
{
    return (train_reduction_t)collector_choice(collector, id).reduction;
}

static void add_value(collector_t *collector, uint32_t id, double value, double weight)
{
    train_reduction_t how = reduction_of(collector, id);
    if (!reduction_takes_weight(how, weight))
        return;
    cell_t *cell = cell_table_get(&collector->cells, id);
    if (cell)
        cell_add(cell, value, weight, how);
    else
        collector->dropped++;
}

static void add_axis_value(collector_t *collector, int64_t own_step, uint32_t id, double value)
{
    size_t order = collector->axis_count;
    if (ARRAY_RESERVE(collector->axis_values, collector->axis_capacity, order + 1))
        collector->axis_values[collector->axis_count++] =
            (struct axis_value){own_step, order, id, value};
    else
        collector->dropped++;
}

static void add_attachment(collector_t *collector, uint32_t id, ring_attachment_t *attachment)
{
    collector->dropped += !attachments_add(&collector->cells.attachments, id, attachment->kind,
                                           attachment->bytes, attachment->size);
    atomic_fetch_sub(&collector->recorder->attached_bytes, attachment->size);
    free(attachment);
}

static void set_reduction(collector_t *collector, uint32_t id, train_reduction_t how)
{
    cell_t *cell = cell_table_get(&collector->cells, id);
    if (!cell
        || !ARRAY_RESERVE(collector->reductions, collector->reduction_capacity, (size_t)id + 1)) {
        error_report(FAIL_MEMORY());
        return;
    }
    collector->reductions[id] = (uint8_t)(how + 1);
    cell->choice = collector_choice(collector, id);
}

/* Reads a ring up to its next position. */
static void gather(collector_t *collector, ring_t *ring)
{
    uint64_t next = atomic_load_explicit(&ring->read, memory_order_relaxed);
    if (!collector->time_ms || ring->read_time_ms < collector->time_ms)
        collector->time_ms = ring->read_time_ms;
    for (; next < ring->readable; next++) {
        const record_t *record = &ring->records[next % RING_RECORDS];
        record_kind_t kind = record_kind(record);
        if (kind == RECORD_POSITION)
            break;
        if (kind == RECORD_VALUE) {
            add_value(collector, record_number(record), record->value, 1);
        } else if (kind == RECORD_ATTACHMENT) {
            add_attachment(collector, record_number(record), record->attachment);
        } else if (kind == RECORD_REDUCTION) {
            set_reduction(collector, record_number(record), (train_reduction_t)record->integer);
        } else {
            const record_t *value = &ring->records[++next % RING_RECORDS];
            if (kind == RECORD_WEIGHT)
                add_value(collector, record_number(value), value->value, record->value);
            else
                add_axis_value(collector, record->integer, record_number(value), value->value);
        }
    }
    atomic_store_explicit(&ring->read, next, memory_order_release);
}

/* Moves past a position record, if one is next. False if the ring has nothing more. */
static bool read_position(ring_t *ring, int64_t now_ms)
{
    uint64_t next = atomic_load_explicit(&ring->read, memory_order_relaxed);
    if (next == ring->readable)
        return false;
    const record_t *record = &ring->records[next % RING_RECORDS];
    if (record_kind(record) == RECORD_POSITION) {
        ring->read_position = (position_t){record->integer, record_number(record)};
        ring->read_time_ms = now_ms + (int32_t)(record->time_ms - (uint32_t)now_ms);
        atomic_store_explicit(&ring->read, next + 1, memory_order_release);
    }
    return true;
}

static void emit(collector_t *collector, int64_t own_step, buffer_t *out)
{
    cell_table_t *cells = &collector->cells;
    for (size_t i = 0; i < cells->count; i++)
        cell_seal(&cells->entries[i].cell, collector->rank,
                  reduction_of(collector, cells->entries[i].id));
    segment_head_t head = {collector->position, own_step,
                           collector->time_ms - collector->recorder->origin_ms, collector->rank, 0};
    if ((cells->count || cells->attachments.count)
        && !frame_append_cells(out, FRAME_SEGMENT, &head, cells))
        collector->dropped += cell_table_value_count(cells);
    cell_table_clear(cells);
}

static int compare_axis_values(const void *left, const void *right)
{
    const struct axis_value *a = left, *b = right;
    if (a->own_step != b->own_step)
        return a->own_step < b->own_step ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static void keep_flushed(collector_t *collector)
{
    const cell_table_t *cells = &collector->cells;
    for (size_t i = 0; i < cells->count; i++) {
        cell_t *kept = cell_table_get(&collector->flushed, cells->entries[i].id);
        if (kept)
            cell_append(kept, &cells->entries[i].cell);
        collector->lacks_flushed |= !kept;
    }
}

/* Passes on what was gathered, if `position` is a later one. */
static void move_to(collector_t *collector, position_t position, buffer_t *out)
{
    if (!position_before(collector->position, position))
        return;
    if (position.step == collector->position.step) {
        keep_flushed(collector);
    } else {
        cell_table_clear(&collector->flushed);
        collector->lacks_flushed = false;
    }
    emit(collector, ON_RANK_AXIS, out);
    const struct axis_value *values = collector->axis_values;
    size_t count = collector->axis_count;
    if (count > 1)
        qsort(collector->axis_values, count, sizeof *values, compare_axis_values);
    for (size_t i = 0; i < count; i++) {
        add_value(collector, values[i].id, values[i].value, 1);
        if (i + 1 == count || values[i + 1].own_step != values[i].own_step)
            emit(collector, values[i].own_step, out);
    }
    collector->axis_count = 0;
    collector->time_ms = 0;
    collector->position = position;
}

/* Drops emptied rings from the list, and returns the least position among the rest. */
static position_t next_position(ring_t **busy, int64_t now_ms)
{
    position_t least = POSITION_END;
    while (*busy) {
        ring_t *ring = *busy;
        if (!read_position(ring, now_ms)) {
            *busy = ring->next_busy;
            continue;
        }
        if (position_before(ring->read_position, least))
            least = ring->read_position;
        busy = &ring->next_busy;
    }
    return least;
}

/* Returns true if all that was logged up to `target` has been gathered. */
static bool gather_until(collector_t *collector, ring_t *busy, position_t target, source_t *source)
{
    int64_t now_ms = clock_now_ms();
    size_t size_limit = source->inbox.size + SOURCE_WINDOW_BYTES / 2;
    for (;;) {
        position_t position = next_position(&busy, now_ms);
        if (!busy || position_before(target, position))
            return true;
        move_to(collector, position, &source->inbox);
        if (source->inbox.size > size_limit)
            return false;
        /* A value that raced with another thread's step is behind by now, and joins this one. */
        for (ring_t *ring = busy; ring; ring = ring->next_busy)
            if (!position_before(collector->position, ring->read_position))
                gather(collector, ring);
    }
}

static void report_progress(collector_t *collector, buffer_t *out)
{
    recorder_t *recorder = collector->recorder;
    progress_t progress = {
        .position = collector->position,
        .finished_step =
            atomic_load(collector->ending ? &recorder->step : &recorder->finished_step),
        .dropped = collector->dropped + atomic_load(&recorder->dropped),
    };
    if (memcmp(&progress, &collector->reported, sizeof progress) != 0
        && frame_append(out, FRAME_PROGRESS, &progress, sizeof progress))
        collector->reported = progress;
}

void collector_settle(collector_t *collector)
{
    recorder_t *recorder = collector->recorder;
    if (!recorder_is_provisional(recorder))
        return;
    atomic_store(&recorder->step, collector->position.step);
    atomic_store(&recorder->is_provisional, false);
}

size_t collector_run(collector_t *collector, source_t *source)
{
    recorder_t *recorder = collector->recorder;
    if (collector->ending)
        collector_settle(collector);
    if (!source_has_room(source) || position_is_end(collector->reported.position))
        return 0;

    /* The position is read first: what was logged before it was reached is then in the rings. */
    position_t target = collector->ending ? POSITION_END : recorder_position(recorder);
    if (position_before(target, collector->position))
        target = collector->position;
    ring_t *busy = NULL;
    size_t fullest = 0;
    for (ring_t *ring = atomic_load(&recorder->rings); ring; ring = ring->next) {
        ring->readable = atomic_load_explicit(&ring->written, memory_order_acquire);
        size_t held = (size_t)(ring->readable - atomic_load(&ring->read));
        fullest = MAX(fullest, held);
        if (held) {
            ring->next_busy = busy;
            busy = ring;
        }
    }

    bool caught_up = gather_until(collector, busy, target, source);
    if (caught_up)
        move_to(collector, target, &source->inbox);
    while (caught_up && collector->syncs_due && frame_append(&source->inbox, FRAME_SYNC, NULL, 0))
        collector->syncs_due--;
    if (!recorder_is_provisional(recorder))
        report_progress(collector, &source->inbox);

    atomic_fetch_add(&recorder->collections, 1);
    if (atomic_load(&recorder->waiters))
        condition_signal(&recorder->collected);
    return fullest;
}

void collector_free(collector_t *collector)
{
    cell_table_free(&collector->cells);
    cell_table_free(&collector->flushed);
    free(collector->axis_values);
    free(collector->reductions);
}
