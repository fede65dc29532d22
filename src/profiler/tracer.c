#include "profiler/tracer.h"

#include "profiler/pool.h"
#include "profiler/spans.h"

enum {
    SERIAL_SHIFT = 16
};

tracer_switches_t tracer_switches = {.first_step_of_interest = INT64_MAX};

/* Under threads_lock. */
static struct {
    tracer_status_t status;
    pool_t *pool;
    trace_setup_t planned;
    int64_t first_planned_step, last_planned_step, last_step;
} tracer;

/* From this step on, tracer_step has more to do than mark it. */
static _Atomic int64_t next_decision = INT64_MAX;

static bool is_recording(void)
{
    return tracer.status.owner && !tracer.status.stopped;
}

static void schedule(void)
{
    int64_t step = tracer.status.plan_is_pending ? tracer.first_planned_step : INT64_MAX;
    if (is_recording() && tracer.last_step < step)
        step = tracer.last_step + 1;
    atomic_store(&next_decision, step);
    atomic_store(&tracer_switches.first_step_of_interest, is_recording() ? 0 : step);
}

static train_status_t start(uint32_t owner, const trace_setup_t *setup, int64_t last_step)
{
    if (tracer.status.owner)
        return FAIL(TRAIN_ERR_BUSY, "another profiling session is active");
    if (!(tracer.pool = pool_create(setup->buffer_bytes)))
        return FAIL_MEMORY();
    uint32_t accepts = 0;
    for (int level = 1; level <= MIN(setup->level, SPAN_LEVEL_MAX); level++)
        for (train_span_kind_t kind = 0; kind <= TRAIN_SPAN_COMMUNICATION; kind++)
            if (kind != TRAIN_SPAN_INPUT || setup->with_input)
                accepts |= 1U << (span_entry(0, kind, level) >> SPAN_NAME_BITS);
    tracer.status.owner = owner;
    tracer.status.stopped = false;
    tracer.last_step = last_step;
    atomic_store(&tracer_switches.state, ++tracer.status.serial << SERIAL_SHIFT | accepts);
    return TRAIN_OK;
}

static void stop(span_thread_t *threads, uint32_t owner, bool between_steps)
{
    tracer.status.plan_is_pending &= owner != OWNER_PLAN;
    if (tracer.status.owner != owner || !is_recording())
        return;
    tracer.status.stopped = true;
    pool_close(tracer.pool, threads, atomic_exchange(&tracer_switches.state, 0), between_steps);
}

static void unlock(void)
{
    schedule();
    threads_unlock();
}

train_status_t tracer_start(uint32_t owner, const trace_setup_t *setup)
{
    threads_lock();
    train_status_t status = start(owner, setup, INT64_MAX);
    unlock();
    return status;
}

void tracer_plan(const trace_setup_t *setup, int64_t first_step, int64_t last_step)
{
    threads_lock();
    tracer.planned = *setup;
    tracer.first_planned_step = first_step;
    tracer.last_planned_step = last_step;
    tracer.status.plan_is_pending = true;
    unlock();
}

void tracer_stop(uint32_t owner, bool between_steps)
{
    stop(threads_lock(), owner, between_steps);
    unlock();
}

void tracer_stop_after(uint32_t owner, int64_t last_step)
{
    threads_lock();
    if (tracer.status.owner == owner)
        tracer.last_step = last_step;
    unlock();
}

void tracer_take(uint32_t owner, buffer_t *recording)
{
    threads_lock();
    if (tracer.status.owner == owner && tracer.status.stopped)
        pool_copy(tracer.pool, threads_span_table(), recording);
    threads_unlock();
    if (!recording->failed)
        tracer_discard(owner);
}

void tracer_discard(uint32_t owner)
{
    stop(threads_lock(), owner, false);
    if (owner && tracer.status.owner == owner) {
        pool_release(tracer.pool);
        tracer.status.owner = OWNER_NOBODY;
    }
    unlock();
}

tracer_status_t tracer_status(void)
{
    threads_lock();
    tracer_status_t status = tracer.status;
    threads_unlock();
    return status;
}

uint64_t *tracer_make_room(span_thread_t *thread, uint32_t state, size_t words, bool is_event)
{
    if (thread->joined != state) {
        threads_lock();
        if (atomic_load(&tracer_switches.state) == state) {
            pool_join(tracer.pool, thread, state);
            thread->joined = state;
        }
        threads_unlock();
        if (thread->joined != state)
            return NULL;
    }
    uint64_t *room = pool_make_room(thread, words);
    if (!room && is_event)
        pool_count_dropped(thread->pool);
    return room;
}

static bool start_plan_if_due(int64_t step)
{
    threads_lock();
    tracer.status.plan_is_pending &= step <= tracer.last_planned_step;
    bool started = tracer.status.plan_is_pending && step >= tracer.first_planned_step
                   && start(OWNER_PLAN, &tracer.planned, tracer.last_planned_step) == TRAIN_OK;
    tracer.status.plan_is_pending &= !started;
    unlock();
    return started;
}

static bool stop_if_due(int64_t step)
{
    span_thread_t *threads = threads_lock();
    bool due = is_recording() && step > tracer.last_step;
    if (due)
        stop(threads, tracer.status.owner, true);
    unlock();
    return due;
}

bool tracer_step(int64_t step)
{
    bool decides = step >= atomic_load_explicit(&next_decision, memory_order_relaxed);
    bool changed = decides && (stop_if_due(step) || start_plan_if_due(step));
    span_mark_step(step);
    return changed;
}
