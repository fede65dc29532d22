#include "metrics/recorder.h"

#include "platform/process.h"

enum {
    MOST_ATTACHED_BYTES = 4 << 20
};

/* Events on other axes are held until the position moves. This many move it, to bound memory. */
enum {
    AXIS_VALUES_PER_PART = 4096
};

_Thread_local ring_t *thread_ring;

static void release_ring(void *data)
{
    ring_t *ring = data;
    thread_ring = NULL;
    atomic_store(&ring->taken, false);
}

train_status_t recorder_open(recorder_t *recorder, names_t *names, int64_t first_step,
                             ring_full_f on_full, void *on_full_data)
{
    if (pthread_key_create(&recorder->ring_key, release_ring) != 0)
        return FAIL(TRAIN_ERR_LIMIT, "the process has no thread-specific keys left");
    recorder->origin_ms = clock_now_ms();
    recorder->names = names;
    recorder->on_full = on_full;
    recorder->on_full_data = on_full_data;
    atomic_store(&recorder->step, first_step);
    atomic_store(&recorder->finished_step, -1);
    return TRAIN_OK;
}

static ring_t *create_ring(recorder_t *recorder)
{
    ring_t *ring = memory_zeroed(1, sizeof *ring);
    if (!ring)
        return NULL;
    ring->position.step = -1;
    atomic_store(&ring->taken, true);
    ring->next = atomic_load(&recorder->rings);
    while (!atomic_compare_exchange_weak(&recorder->rings, &ring->next, ring)) {
    }
    return ring;
}

COLD static ring_t *take_ring(recorder_t *recorder)
{
    ring_t *ring = atomic_load(&recorder->rings);
    while (ring && atomic_exchange(&ring->taken, true))
        ring = ring->next;
    if (!ring && !(ring = create_ring(recorder)))
        return NULL;
    pthread_setspecific(recorder->ring_key, ring);
    return thread_ring = ring;
}

/* Without a ring, it asks about room for attachments. */
static bool refresh_room(recorder_t *recorder, ring_t *ring)
{
    if (!ring)
        return atomic_load(&recorder->attached_bytes) < MOST_ATTACHED_BYTES;
    ring->limit = atomic_load_explicit(&ring->read, memory_order_acquire) + RING_RECORDS;
    return atomic_load(&ring->written) + RECORDS_PER_CALL <= ring->limit;
}

COLD static train_status_t wait_for_room(recorder_t *recorder, ring_t *ring)
{
    if (refresh_room(recorder, ring))
        return TRAIN_OK;
    stall_watch_t watch = {0};
    atomic_fetch_add(&recorder->waiters, 1);
    for (;;) {
        uint64_t collections = atomic_load(&recorder->collections);
        if (atomic_load(&recorder->stalled_at) == collections + 1 || !recorder_is_open(recorder))
            break;
        unsigned seen = condition_count(&recorder->collected);
        double pause_s = recorder->on_full(recorder->on_full_data);
        if (refresh_room(recorder, ring))
            break;
        if (stall_watch_expired(&watch, collections, WRITER_STALL_S))
            atomic_store(&recorder->stalled_at, collections + 1);
        else
            condition_wait(&recorder->collected, seen, pause_s);
    }
    atomic_fetch_sub(&recorder->waiters, 1);
    if (refresh_room(recorder, ring))
        return TRAIN_OK;
    return FAIL(TRAIN_ERR_DROPPED, "the metric writer has made no progress for 1 s; values are "
                                   "dropped until it does, and counted in trial.json");
}

COLD static train_status_t look_up(recorder_t *recorder, const char *text, struct guess *guess)
{
    const name_t *name;
    TRY(names_intern(recorder->names, text, strnlen(text, NAME_MAX_BYTES + 1), &name));
    /* The watched name has its reports counted, so it may not take the shortest way. */
    *guess = (struct guess){name != recorder->watched && text_is_constant(text) ? text : NULL, name,
                            name->id};
    return TRAIN_OK;
}

COLD static train_status_t dropped(recorder_t *recorder, train_status_t status)
{
    atomic_fetch_add_explicit(&recorder->dropped, 1, memory_order_relaxed);
    return status;
}

COLD static void count_report(recorder_t *recorder, const record_t *prefix, int64_t step)
{
    bool has_own_step = prefix && prefix->tag == record_tag(RECORD_OWN_STEP, 0);
    uint64_t until = (uint64_t)(has_own_step ? prefix->integer : step) + 1;
    if (atomic_exchange(&recorder->reported_until, until) != until)
        atomic_fetch_add(&recorder->reports, 1);
}

/* Appends `prefix`, if any, and then `record` for the given name. */
static ALWAYS_INLINE train_status_t append(recorder_t *recorder, const char *text,
                                           const record_t *prefix, record_t record)
{
    ring_t *ring = thread_ring;
    if (UNLIKELY(!text))
        return FAIL(TRAIN_ERR_ARGUMENT, "a metric's name is NULL");
    if (UNLIKELY(!ring) && !(ring = take_ring(recorder)))
        return dropped(recorder, FAIL_MEMORY());

    struct guess *guess = ring_guess(ring);
    if (guess->constant != text && UNLIKELY(!guess->name || strcmp(guess->name->text, text) != 0))
        TRY(look_up(recorder, text, guess));
    ring->previous_id = guess->id;
    record.tag |= ring->previous_id;

    uint64_t next = atomic_load_explicit(&ring->written, memory_order_relaxed);
    if (UNLIKELY(next + RECORDS_PER_CALL > ring->limit)
        && wait_for_room(recorder, ring) != TRAIN_OK)
        return dropped(recorder, TRAIN_ERR_DROPPED);

    next = ring_note_position(ring, next, recorder_position(recorder));
    if (prefix)
        ring->records[next++ % RING_RECORDS] = *prefix;
    ring->records[next++ % RING_RECORDS] = record;
    atomic_store_explicit(&ring->written, next, memory_order_release);
    if (UNLIKELY(guess->name == recorder->watched)
        && record.tag == record_tag(RECORD_VALUE, ring->previous_id))
        count_report(recorder, prefix, ring->position.step);
    return TRAIN_OK;
}

void recorder_flush(recorder_t *recorder)
{
    if (atomic_load_explicit(&recorder->part, memory_order_relaxed) < RECORD_NUMBER_MAX / 2)
        atomic_fetch_add(&recorder->part, 1);
}

train_status_t recorder_log(recorder_t *recorder, const char *name, double value)
{
    return append(recorder, name, NULL, (record_t){.value = value});
}

train_status_t recorder_log_weighted(recorder_t *recorder, const char *name, double value,
                                     double weight)
{
    if (!isfinite(weight) || weight < 0)
        return FAIL(TRAIN_ERR_ARGUMENT, "the weight of \"%s\" must be finite and not negative",
                    name ? name : "");
    record_t prefix = {.tag = record_tag(RECORD_WEIGHT, 0), .value = weight};
    return append(recorder, name, &prefix, (record_t){.value = value});
}

train_status_t recorder_log_event(recorder_t *recorder, const train_event_t *event)
{
    if (event->step < 0)
        return FAIL(TRAIN_ERR_ARGUMENT, "the event \"%s\" has a negative step",
                    event->tag ? event->tag : "");
    if (!atomic_load_explicit(&recorder->stepped, memory_order_relaxed))
        recorder_advance(recorder, event->step);
    if (event->step == recorder_position(recorder).step)
        return recorder_log(recorder, event->tag, event->value);

    record_t prefix = {.tag = record_tag(RECORD_OWN_STEP, 0), .integer = event->step};
    TRY(append(recorder, event->tag, &prefix, (record_t){.value = event->value}));
    if (++thread_ring->axis_values == AXIS_VALUES_PER_PART)
        recorder_flush(recorder);
    return TRAIN_OK;
}

train_status_t recorder_attach(recorder_t *recorder, const char *name, attachment_kind_t kind,
                               const char *bytes, size_t size)
{
    if (wait_for_room(recorder, NULL) != TRAIN_OK)
        return dropped(recorder, TRAIN_ERR_DROPPED);
    ring_attachment_t *attachment = memory_resize(NULL, sizeof *attachment + size);
    if (!attachment)
        return dropped(recorder, FAIL_MEMORY());
    attachment->kind = kind;
    attachment->size = size;
    memcpy(attachment->bytes, bytes, size);
    atomic_fetch_add(&recorder->attached_bytes, size);
    train_status_t status =
        append(recorder, name, NULL,
               (record_t){.tag = record_tag(RECORD_ATTACHMENT, 0), .attachment = attachment});
    if (status != TRAIN_OK) {
        atomic_fetch_sub(&recorder->attached_bytes, size);
        free(attachment);
    }
    return status; /* NOLINT(clang-analyzer-unix.Malloc): the ring has it */
}

train_status_t recorder_set_reduction(recorder_t *recorder, const char *name, train_reduction_t how)
{
    return append(recorder, name, NULL,
                  (record_t){.tag = record_tag(RECORD_REDUCTION, 0), .integer = how});
}
