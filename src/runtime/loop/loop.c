#include "runtime/loop/loop.h"

#include "comm/comm.h"
#include "runtime/loop/notes.h"

#include <math.h>
#include <sched.h>

#define SHORTEST_PAUSE_S 0.0002
#define BLOCKED_PAUSE_S 0.01
#define LONGEST_PAUSE_S 0.1
#define LONGEST_CLOCK_EXCHANGE_S 0.005

/* A longer gap means that this rank was suspended, or could not listen. Nobody is blamed for it. */
#define LONGEST_COUNTED_GAP_S 1.0
/* After a stop signal there may be only a second left, so a dead rank is given up on sooner. */
#define HURRIED_PATIENCE_S 0.4

enum {
    OUT_LIMIT_BYTES = 256 << 10,
    HEAVY_BYTES = 64 << 10
};

train_status_t pump_open(pump_t *pump, int64_t first_step)
{
    const layout_t *layout = pump->layout;
    pthread_mutex_init(&pump->mutex, NULL);
    pump->collector = (collector_t){
        .recorder = pump->recorder, .rank = layout->rank, .position = {first_step, 0}};
    pump->merge =
        merge_create(&(merge_setup_t){pump->names, layout->child_count, layout->child_heights,
                                      first_step, layout->rank == 0, pump_take_note, pump});
    responder_open(&pump->responder, layout, pump->shared);
    tree_links_init(&pump->links, layout, pump->merge, &pump->responder);
    pump->last_run = pump->last_step_run = clock_now();
    pump->pause_s = SHORTEST_PAUSE_S;
    /* The spare room lets a rank say that it has ended, even with no memory left. */
    return pump->merge && buffer_room(&pump->out, SPARE_BYTES) ? TRAIN_OK : FAIL_MEMORY();
}

void pump_close(pump_t *pump)
{
    pthread_mutex_lock(&pump->mutex);
    collector_free(&pump->collector);
    responder_close(&pump->responder);
    merge_destroy(pump->merge);
    pump->merge = NULL;
    buffer_free(&pump->out);
    json_decref(pump->failure);
    json_decref(pump->described);
    pump->failure = pump->described = NULL;
    pthread_mutex_unlock(&pump->mutex);
}

static double counted_gap(double *last, double now)
{
    double gap = MIN(now - *last, LONGEST_COUNTED_GAP_S);
    *last = now;
    return gap;
}

/* Below MPI_THREAD_MULTIPLE a rank that pauses may not have sent its latest steps. It is only known
 * to be behind when this one goes on stepping without it. */
static merge_time_t count_time(pump_t *pump, pump_driver_t driver)
{
    double now = clock_now();
    bool hurried = atomic_load(&pump->shared->stop_signal) == SIGTERM && !pump->shared->supervised;
    merge_time_t time = {.elapsed_s = counted_gap(&pump->last_run, now),
                         .patience_s = hurried ? HURRIED_PATIENCE_S : MERGE_PATIENCE_S};
    if (comm_is_threaded() || hurried)
        time.waited_s = time.elapsed_s;
    else if (driver == DRIVER_STEP)
        time.waited_s = counted_gap(&pump->last_step_run, now);
    return time;
}

static size_t deliver(pump_t *pump, bool use_mpi)
{
    size_t size = pump->out.size;
    if (pump->discarding)
        buffer_clear(&pump->out);
    else if (pump->writer)
        writer_submit(pump->writer, &pump->out);
    else if (use_mpi)
        tree_links_send_up(&pump->links, &pump->out, merge_is_finished(pump->merge));
    return size - pump->out.size;
}

static void show_progress(pump_t *pump, size_t records)
{
    int64_t step = recorder_position(pump->recorder).step;
    if (!records)
        return;
    shared_status_note_progress(pump->shared);
    if (!atomic_load(&pump->recorder->stepped))
        shared_status_set_step(pump->shared, step);
}

static void run_responder(pump_t *pump, bool use_mpi)
{
    bool ending = pump->collector.ending;
    responder_run(&pump->responder, use_mpi ? tree_links_send_request : NULL, ending);
    if (!use_mpi || !responder_expects_clock_message(&pump->responder))
        return;
    for (double until = clock_now() + LONGEST_CLOCK_EXCHANGE_S;
         responder_expects_clock_message(&pump->responder) && clock_now() < until; sched_yield()) {
        tree_links_receive(&pump->links);
        responder_run(&pump->responder, tree_links_send_request, ending);
    }
}

double pump_run_locked(pump_t *pump, pump_driver_t driver)
{
    if (!pump->merge)
        return LONGEST_PAUSE_S;
    bool use_mpi = pump->layout->size > 1 && (driver != DRIVER_BACKGROUND || comm_is_threaded());
    atomic_store_explicit(&pump->mpi_due, pump->layout->size > 1 && !use_mpi, memory_order_relaxed);

    size_t received = use_mpi ? tree_links_receive(&pump->links) : 0;
    run_responder(pump, use_mpi);
    size_t records = collector_run(&pump->collector, merge_source(pump->merge, 0));
    show_progress(pump, records);
    pump_pass_on_params(pump);
    pump_pass_on_sample(pump);
    merge_time_t time = count_time(pump, driver);
    size_t delivered = 0;
    for (bool more = true; more; time.elapsed_s = time.waited_s = 0) {
        merge_run(pump->merge, time, &pump->out, OUT_LIMIT_BYTES);
        bool was_full = pump->out.size >= OUT_LIMIT_BYTES;
        delivered += deliver(pump, use_mpi);
        more = was_full && !pump->out.size;
    }
    if (use_mpi)
        tree_links_send_control(&pump->links);

    bool heavy = records > RING_RECORDS / 8 || received > HEAVY_BYTES || delivered > 8 * HEAVY_BYTES
                 || (delivered && pump->out.size);
    bool blocked =
        (pump->out.size && (use_mpi || pump->writer)) || atomic_load(&pump->recorder->waiters);
    pump->pause_s = heavy ? MAX(pump->pause_s / 16, SHORTEST_PAUSE_S)
                          : MIN(2 * pump->pause_s, blocked ? BLOCKED_PAUSE_S : LONGEST_PAUSE_S);
    return fmin(pump->pause_s, responder_longest_pause_s(&pump->responder));
}

double pump_run(pump_t *pump, pump_driver_t driver)
{
    pthread_mutex_lock(&pump->mutex);
    double pause_s = pump_run_locked(pump, driver);
    pthread_mutex_unlock(&pump->mutex);
    return pause_s;
}

train_status_t pump_send_note(pump_t *pump, json_t *note)
{
    pthread_mutex_lock(&pump->mutex);
    bool appended = pump_append_note(pump, note);
    pthread_mutex_unlock(&pump->mutex);
    return appended ? TRAIN_OK : FAIL_MEMORY();
}

bool pump_is_dying(pump_t *pump)
{
    pthread_mutex_lock(&pump->mutex);
    bool dying = pump->links.control.dying;
    pthread_mutex_unlock(&pump->mutex);
    return dying;
}
