/* When a trace starts and ends. Ranks start as soon as they hear of it, each at its own time, and
 * their recordings are cut to a common window afterwards. */
#include "base/json.h"
#include "config/values.h"
#include "remote/server/trace_collection.h"

#include <stdio.h>

#define LONGEST_TRACE_S 3600.0
#define LEAST_STEP_TIMEOUT_S 5.0
#define FIRST_STEP_TIMEOUT_S 60.0
#define TIMEOUT_STEPS 10.0
#define LOOK_EVERY_S 0.005
#define MOST_STEPS 1e9

typedef struct plan {
    double duration_s, steps, delay_s, timeout_s;
    record_order_t order;
} plan_t;

static train_status_t read_plan(const json_t *request, plan_t *plan)
{
    double level = DEFAULT_TRACE_LEVEL, bytes = DEFAULT_TRACE_BYTES;
    const char *ranks = json_get_text(request, "ranks", "all");
    bool unused;
    TRY(request_number(request, "duration_s", 0.001, LONGEST_TRACE_S, &plan->duration_s));
    TRY(request_number(request, "steps", 1, MOST_STEPS, &plan->steps));
    TRY(request_number(request, "delay_s", 0, LONGEST_TRACE_S, &plan->delay_s));
    TRY(request_number(request, "timeout_s", 0.001, LONGEST_TRACE_S, &plan->timeout_s));
    TRY(request_number(request, "level", 0, SPAN_LEVEL_MAX, &level));
    TRY(request_number(request, "buffer_bytes", LEAST_TRACE_BYTES, MOST_TRACE_BYTES, &bytes));
    if ((plan->duration_s > 0) == (plan->steps > 0))
        return FAIL(TRAIN_ERR_ARGUMENT, "a trace needs either a duration or a number of steps");
    if (strlen(ranks) >= RANK_LIST_BYTES || !rank_list_has(ranks, 0, &unused))
        return FAIL(TRAIN_ERR_ARGUMENT, "expected ranks such as 0,4-7, not '%.40s'", ranks);
    const json_t *with_input = json_object_get(request, "with_input");
    plan->order.setup =
        (trace_setup_t){(uint64_t)bytes, (int32_t)level, !json_is_false(with_input)};
    snprintf(plan->order.ranks, sizeof plan->order.ranks, "%s", ranks);
    return TRAIN_OK;
}

train_status_t trace_request_check(const json_t *request)
{
    return read_plan(request, &(plan_t){0});
}

static bool must_end(const capture_t *capture)
{
    return task_is_over(capture->office, capture->task)
           || (capture->owner >= FIRST_REQUEST_ID && atomic_load(&capture->office->must_yield));
}

static bool sleep_for(const capture_t *capture, double seconds)
{
    for (double until = clock_now() + seconds; clock_now() < until;
         clock_sleep(LESSER(LOOK_EVERY_S, seconds)))
        if (must_end(capture))
            return false;
    return true;
}

/* Sets *step to the furthest that a rank was in when it started. */
static train_status_t start_ranks(capture_t *capture, const record_order_t *order, int64_t *step)
{
    for (int rank = 0; rank < capture->office->layout->size; rank++) {
        bool is_chosen = false;
        if (rank_list_has(order->ranks, rank, &is_chosen) && is_chosen)
            capture_move(capture, rank, STAGE_ASKED);
    }
    if (!capture->in_stage[STAGE_ASKED])
        return FAIL(TRAIN_ERR_ARGUMENT, "the job has none of the ranks %s", order->ranks);
    conversation_send(&capture->talk, 0, ORDER_RECORD, order, sizeof *order);
    double deadline = clock_now() + office_patience_s(capture->office);
    while (capture->in_stage[STAGE_ASKED] && clock_now() < deadline) {
        message_t message;
        recording_reply_t reply = {0};
        if (!conversation_next(&capture->talk, &message))
            continue;
        MESSAGE_READ(&message, reply);
        if (reply.status != TRAIN_OK)
            return FAIL((train_status_t)reply.status, "rank %d %s", message.head.from,
                        reply.status == TRAIN_ERR_BUSY ? "is already being traced"
                                                       : "has no memory for a trace");
        capture_move(capture, message.head.from, STAGE_RECORDING);
        *step = GREATER(*step, reply.step);
    }
    return TRAIN_OK;
}

static bool has_stalled(const capture_t *capture, double timeout_s)
{
    status_watch_t *own = &capture->office->agent->status;
    if (timeout_s == 0)
        timeout_s =
            atomic_load(&own->page->past_first_step)
                ? GREATER(TIMEOUT_STEPS * atomic_load(&own->step_time_s), LEAST_STEP_TIMEOUT_S)
                : FIRST_STEP_TIMEOUT_S;
    double advanced_at = atomic_load(&own->advanced_at);
    return clock_now() - GREATER(advanced_at, capture->last_news) > timeout_s;
}

static void await_last_step(capture_t *capture, double timeout_s)
{
    capture_order_stop(capture, capture->window.last_step);
    double deadline = clock_now() + LONGEST_TRACE_S;
    bool stalled = false;
    while (capture->in_stage[STAGE_RECORDING] && !stalled && !must_end(capture)) {
        capture_hear_stops(capture);
        stalled = has_stalled(capture, timeout_s) || clock_now() > deadline;
    }
    if (stalled)
        capture_note(capture, "the trace ended early, as its steps took too long");
}

static train_status_t record(capture_t *capture, const plan_t *plan)
{
    int64_t step = -1;
    if (!sleep_for(capture, plan->delay_s))
        return FAIL(TRAIN_ERR_STATE, "the trace was ended before it began");
    TRY(start_ranks(capture, &plan->order, &step));
    trace_window_t *window = &capture->window;
    if (plan->steps > 0) {
        window->first_step = LESSER(step, INT64_MAX / 2) + 1;
        window->last_step = window->first_step + (int64_t)plan->steps - 1;
        await_last_step(capture, plan->timeout_s);
    } else {
        capture->has_origin = true;
        window->origin_ns = clock_ns(CLOCK_MONOTONIC);
        sleep_for(capture, plan->duration_s);
        window->end_ns = clock_ns(CLOCK_MONOTONIC);
    }
    capture_stop(capture);
    return TRAIN_OK;
}

train_status_t handle_trace(office_t *office, const task_t *task, json_t **answer)
{
    plan_t plan = {0};
    TRY(read_plan(task->request, &plan));
    if (atomic_load(&office->must_yield) || atomic_exchange(&office->is_tracing, true))
        return FAIL(TRAIN_ERR_BUSY, "the job is already being traced");
    capture_t capture;
    train_status_t status = capture_open(&capture, office, task, OWNER_NOBODY);
    if (status == TRAIN_OK)
        status = record(&capture, &plan);
    if (status == TRAIN_OK)
        status = capture_write(&capture, office->trial_dir, plan.steps > 0, answer);
    capture_close(&capture);
    atomic_store(&office->is_tracing, false);
    return status;
}

static train_status_t collect(capture_t *capture, json_t **answer)
{
    const json_t *request = capture->task->request;
    for (int rank = 0; rank < capture->office->layout->size; rank++)
        capture_move(capture, rank, STAGE_RECORDING);
    capture->window.last_step = json_get_int(request, "last_step", INT64_MAX);
    if (capture->owner == OWNER_PLAN)
        await_last_step(capture, 0);
    capture_stop(capture);
    return capture_write(capture, json_get_text(request, "logdir", capture->office->trial_dir),
                         false, answer);
}

train_status_t handle_collect(office_t *office, const task_t *task, json_t **answer)
{
    while (atomic_exchange(&office->is_tracing, true)) {
        atomic_store(&office->must_yield, true);
        clock_sleep(LOOK_EVERY_S);
    }
    atomic_store(&office->must_yield, false);
    capture_t capture;
    train_status_t status =
        capture_open(&capture, office, task, (uint32_t)json_get_int(task->request, "owner", 0));
    if (status == TRAIN_OK)
        status = collect(&capture, answer);
    capture_close(&capture);
    atomic_store(&office->is_tracing, false);
    return status;
}
