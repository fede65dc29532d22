#include "remote/rank/status_watch.h"

#include "platform/process.h"
#include "profiler/spans.h"

/* The usual time of a step is taken over the last one to two such spans. */
#define PACE_SPAN_S 3.0

enum {
    STEPS_FOR_OWN_RATE = 20
};

typedef struct window {
    uint32_t id;
    double began, duration_s, cpu_s, slice_began;
    int64_t first_step;
    int slices;
    wait_watch_t waits;
    rank_status_t status; /* until the end, its two shares hold seconds */
} window_t;

static void observe(status_watch_t *watch, double now)
{
    step_sighting_t seen = {atomic_load(&watch->shared->step), now};
    uint64_t progress = atomic_load(&watch->shared->progress);
    bool stepped = seen.step != watch->latest.step || watch->latest.time == 0;
    if (stepped || progress != watch->progress)
        atomic_store(&watch->advanced_at, now);
    watch->progress = progress;
    if (!stepped)
        return;
    if (watch->latest.time == 0 || watch->latest.step < 0) {
        watch->oldest = watch->older = seen;
    } else if (now - watch->older.time > PACE_SPAN_S) {
        watch->oldest = watch->older;
        watch->older = seen;
    }
    watch->latest = seen;
    if (seen.step > watch->oldest.step)
        atomic_store(&watch->step_time_s,
                     (now - watch->oldest.time) / (double)(seen.step - watch->oldest.step));
}

void status_watch_begin(status_watch_t *watch, uint32_t id, double duration_s)
{
    window_t *window = watch->window_count < MOST_WINDOWS ? memory_zeroed(1, sizeof *window) : NULL;
    if (!window)
        return;
    observe(watch, clock_now());
    window->id = id;
    window->began = window->slice_began = clock_now();
    window->duration_s = duration_s;
    window->cpu_s = clock_seconds(CLOCK_PROCESS_CPUTIME_ID);
    window->first_step = watch->latest.step;
    wait_watch_begin(&window->waits);
    watch->windows[watch->window_count++] = window;
}

static void end_slice(window_t *window, double now)
{
    double shares[WAIT_KINDS], elapsed_s = now - window->slice_began;
    wait_watch_read(&window->waits, shares);
    window->status.input_share += shares[TRAIN_SPAN_INPUT - 1] * elapsed_s;
    window->status.waiting_share += shares[TRAIN_SPAN_COMMUNICATION - 1] * elapsed_s;
    window->status.waiting_by_slice[window->slices++] = shares[TRAIN_SPAN_COMMUNICATION - 1];
    window->slice_began = now;
}

static void end_window(status_watch_t *watch, window_t *window, double now)
{
    rank_status_t *status = &window->status;
    double elapsed_s = MAX(now - window->began, 1e-9), usual_s = atomic_load(&watch->step_time_s);
    process_facts_t facts = {0};
    process_read(getpid(), &facts);
    wait_watch_end();
    status->step = watch->latest.step;
    status->steps_in_window = status->step - MAX(window->first_step, MIN(status->step, 0));
    status->step_time_s = status->steps_in_window >= STEPS_FOR_OWN_RATE
                              ? elapsed_s / (double)status->steps_in_window
                          : usual_s > 0 ? usual_s
                                        : NAN;
    status->still_s = MAX(now - atomic_load(&watch->advanced_at), 0);
    status->advanced = atomic_load(&watch->advanced_at) > window->began;
    status->past_first_step = atomic_load(&watch->shared->past_first_step);
    status->input_share /= elapsed_s;
    status->waiting_share /= elapsed_s;
    status->cpu_percent =
        100 * (clock_seconds(CLOCK_PROCESS_CPUTIME_ID) - window->cpu_s) / elapsed_s;
    status->gpu_percent = atomic_load(watch->gpu_percent);
    status->memory_bytes = facts.resident_bytes;
    status->spans = span_table_describe(&watch->shared->spans, true);
}

void status_watch_run(status_watch_t *watch, message_queue_t *queue, bool ending)
{
    double now = clock_now();
    observe(watch, now);
    for (int i = watch->window_count; i-- > 0;) {
        window_t *window = watch->windows[i];
        while (
            window->slices < WATCH_SLICES
            && (ending
                || now >= window->began + window->duration_s * (window->slices + 1) / WATCH_SLICES))
            end_slice(window, now);
        if (window->slices < WATCH_SLICES)
            continue;
        end_window(watch, window, now);
        message_queue_send(queue, queue->rank, REPLY_STATUS, window->id, &window->status,
                           sizeof window->status);
        free(window);
        watch->windows[i] = watch->windows[--watch->window_count];
    }
}
