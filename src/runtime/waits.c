#include "runtime/waits.h"

#include "comm/comm.h"
#include "comm/link.h"
#include "runtime/loop/notes.h"

#include <stdio.h>

/* A write or a sync that takes this long is taken for a file system that has hung. */
#define WRITER_HUNG_S 60.0
/* At the end, how long a failing disk gets to come back. */
#define LAST_RETRIES_S 1.0

#define FIRST_POLL_S 0.00005
#define LONGEST_POLL_S 0.005

/* In a drain. Ranks that were told wake at once; others speak only at their next round. */
#define DRAIN_TOLD_S_PER_LEVEL 0.1
#define DRAIN_UNTOLD_S_PER_LEVEL 0.3
#define DRAIN_LINGER_S 0.7
#define DRAIN_SEND_S 0.3
#define DRAIN_WRITE_S 2.0

static void back_off(double *pause_s)
{
    clock_sleep(*pause_s);
    *pause_s = MIN(*pause_s * 1.25, LONGEST_POLL_S);
}

static train_status_t writer_has_hung(void)
{
    return FAIL(TRAIN_ERR_IO, "the metric writer has been stuck in the file system for %.0f s",
                WRITER_HUNG_S);
}

/* Returns true once nothing from before `flushed` is left on this side of the writer. */
static bool push_through(pump_t *pump, position_t flushed)
{
    pthread_mutex_lock(&pump->mutex);
    pump_run_locked(pump, DRIVER_BACKGROUND);
    bool through = !pump->merge
                   || (!position_before(pump->collector.position, flushed)
                       && !merge_source(pump->merge, 0)->segments && !pump->out.size);
    pthread_mutex_unlock(&pump->mutex);
    return through;
}

train_status_t pump_wait_until_written(pump_t *pump)
{
    static _Atomic uint64_t stalled_at; /* the writer's turns + 1 when a wait last timed out */
    position_t flushed = recorder_position(pump->recorder);
    stall_watch_t watch = {0};
    uint64_t target = UINT64_MAX;
    for (;;) {
        unsigned seen = condition_count(pump->writer_changed);
        bool through = target != UINT64_MAX || push_through(pump, flushed);
        writer_state_t state = writer_state(pump->writer);
        target = through ? MIN(target, state.submitted) : target;
        if (state.written >= target || state.closed)
            return TRAIN_OK;
        if (state.failing)
            return writer_outcome(pump->writer);
        if (atomic_load(&stalled_at) == state.turns + 1
            || stall_watch_expired(&watch, state.turns, RECORDER_STALL_S)) {
            atomic_store(&stalled_at, state.turns + 1);
            return FAIL(TRAIN_ERR_IO, "the metric writer has made no progress for 1 s");
        }
        condition_wait(pump->writer_changed, seen, LONGEST_POLL_S);
    }
}

typedef struct sync_wait {
    pump_t *pump;
    double pause_s;
} sync_wait_t;

static void keep_pumping(void *data)
{
    sync_wait_t *wait = data;
    pump_run(wait->pump, DRIVER_PROGRAM);
    back_off(&wait->pause_s);
}

static train_status_t wait_for_writer_sync(sync_wait_t *wait, unsigned syncs, json_t **state)
{
    writer_t *writer = wait->pump->writer;
    stall_watch_t watch = {0};
    for (;;) {
        keep_pumping(wait);
        writer_state_t now = writer_state(writer);
        if (now.syncs >= syncs)
            return writer_sync_outcome(writer, state);
        if (now.failing && writer_outcome(writer) != TRAIN_OK)
            return writer_outcome(writer);
        if (now.closed)
            return FAIL(TRAIN_ERR_STATE, "the job is ending");
        if (stall_watch_expired(&watch, now.turns, WRITER_HUNG_S))
            return writer_has_hung();
    }
}

train_status_t pump_sync(pump_t *pump, json_t **state)
{
    recorder_flush(pump->recorder);
    pthread_mutex_lock(&pump->mutex);
    pump->collector.syncs_due++;
    unsigned syncs = ++pump->syncs;
    pthread_mutex_unlock(&pump->mutex);

    sync_wait_t wait = {pump, FIRST_POLL_S};
    train_status_t status = pump->writer ? wait_for_writer_sync(&wait, syncs, state) : TRAIN_OK;
    wait.pause_s = FIRST_POLL_S;
    TRY(comm_barrier_while(keep_pumping, &wait));
    return status;
}

/* Its handlers have deadlines of their own for all but the file system. */
static bool handlers_have_hung(pump_t *pump, stall_watch_t *watch)
{
    const job_facts_t *job = request_server_job(pump->desk);
    uint64_t effort = atomic_load(&job->effort);
    if (effort != watch->progress)
        shared_status_note_progress(pump->shared);
    return stall_watch_expired(watch, effort, WRITER_HUNG_S + 2 * job_reply_timeout_s(job));
}

train_status_t loop_await_request(pump_t *pump, request_t *request)
{
    sync_wait_t wait = {pump, FIRST_POLL_S};
    stall_watch_t watch = {0};
    while (request && !atomic_load(&request->is_done) && !handlers_have_hung(pump, &watch))
        keep_pumping(&wait);
    TRY(comm_barrier_while(keep_pumping, &wait));
    if (request && !atomic_load(&request->is_done))
        return FAIL(TRAIN_ERR_IO, "writing the trace is stuck in the file system");
    train_status_t status = request ? error_restore(&request->outcome) : TRAIN_OK;
    request_close(request);
    return status;
}

typedef struct closing {
    const char *status;
    stall_watch_t turns, failures, requests;
    bool asked;
} closing_t;

static void announce_outcome(pump_t *pump, train_status_t outcome)
{
    tree_control_t *control = &pump->links.control;
    control->closed = true;
    control->outcome = outcome;
    snprintf(control->outcome_text, sizeof control->outcome_text, "%s", train_last_error());
}

/* Rank 0's part of one round of finishing. */
static void close_writer_when_due(pump_t *pump, closing_t *closing)
{
    writer_state_t state = writer_state(pump->writer);
    bool has_work = closing->asked || state.written < state.submitted;
    if (state.turns != closing->turns.progress && has_work)
        shared_status_note_progress(pump->shared); /* a long rebuild of the views is no hang */
    if (!state.failing)
        closing->failures = (stall_watch_t){0};
    else if (stall_watch_expired(&closing->failures, state.turns, LAST_RETRIES_S))
        writer_stop_retrying(pump->writer);
    if (!has_work)
        closing->turns = (stall_watch_t){0};
    else if (stall_watch_expired(&closing->turns, state.turns, WRITER_HUNG_S))
        pump->discarding = true;

    if (!merge_is_finished(pump->merge) || pump->out.size)
        return;
    /* The other ranks stay for as long as a trace needs them. */
    if (pump->desk && request_server_wind_up(pump->desk))
        request_server_close(pump->desk);
    else if (pump->desk && !handlers_have_hung(pump, &closing->requests))
        return;
    pump->desk = NULL;
    if (!closing->asked)
        writer_close(pump->writer, pump->failure ? "failed" : closing->status,
                     json_deep_copy(pump->failure));
    closing->asked = true;
    if (state.closed)
        announce_outcome(pump, writer_outcome(pump->writer));
    else if (pump->discarding)
        announce_outcome(pump, writer_has_hung());
}

train_status_t pump_finish(pump_t *pump, const char *status)
{
    const tree_control_t *control = &pump->links.control;
    closing_t closing = {.status = status};
    double pause_s = FIRST_POLL_S;
    for (bool done = false; !done;) {
        if (atomic_load(&pump->shared->drain_requested)) {
            pump_drain(pump, DRIVER_PROGRAM, NULL, NULL);
            return FAIL(TRAIN_ERR_STATE, "the job was ended before every rank had finished");
        }
        pthread_mutex_lock(&pump->mutex);
        pump->collector.ending = true;
        double pump_pause_s = pump_run_locked(pump, DRIVER_PROGRAM);
        if (pump->writer && !control->closed)
            close_writer_when_due(pump, &closing);
        done = tree_links_are_done(&pump->links);
        pthread_mutex_unlock(&pump->mutex);
        pause_s = MIN(pause_s, pump_pause_s);
        if (!done)
            back_off(&pause_s);
    }
    return control->outcome == TRAIN_OK ? TRAIN_OK
                                        : FAIL(control->outcome, "%s", control->outcome_text);
}

static void close_writer_in_haste(pump_t *pump, const char *status)
{
    /* A trainrun that asked for this knows why, and records the end itself. */
    if (atomic_load(&pump->shared->drain_requested))
        status = NULL;
    writer_close(pump->writer, pump->failure ? "failed" : status, json_deep_copy(pump->failure));
    double deadline = clock_now() + DRAIN_WRITE_S, pause_s = FIRST_POLL_S;
    while (!writer_state(pump->writer).closed && clock_now() < deadline)
        back_off(&pause_s);
}

void pump_drain(pump_t *pump, pump_driver_t driver, json_t *failure, const char *status_if_all_end)
{
    pthread_mutex_lock(&pump->mutex);
    bool can_talk = driver != DRIVER_BACKGROUND || comm_is_threaded();
    bool told = pump->shared->supervised && atomic_load(&pump->shared->drain_requested);
    double per_level_s = told ? DRAIN_TOLD_S_PER_LEVEL : DRAIN_UNTOLD_S_PER_LEVEL;
    double give_up = clock_now() + (can_talk ? per_level_s * pump->layout->height : 0);
    double pause_s = FIRST_POLL_S;
    pump_note_failure(pump, failure);
    pump->links.control.dying |= atomic_load(&pump->shared->drain_requested);
    pump->collector.ending = true;
    while ((can_talk || pump->writer) && clock_now() < give_up + DRAIN_SEND_S) {
        if (clock_now() >= give_up)
            merge_stop_waiting(pump->merge);
        pump_run_locked(pump, driver);
        if (merge_is_settled(pump->merge) && position_is_end(pump->collector.position)
            && !pump->out.size && (pump->writer || link_is_idle()))
            break;
        back_off(&pause_s);
    }
    if (pump->writer)
        close_writer_in_haste(pump, merge_is_finished(pump->merge) ? status_if_all_end : NULL);
    pthread_mutex_unlock(&pump->mutex);
    /* Once this rank has gone, only a wrapper or Open MPI's mpirun leaves rank 0 any time. */
    if (failure && can_talk && !pump->writer && !pump->shared->wrapper
        && !getenv("OMPI_COMM_WORLD_RANK"))
        clock_sleep(DRAIN_LINGER_S);
    atomic_store(&pump->shared->drained, true);
    shared_status_notify(pump->shared);
}
