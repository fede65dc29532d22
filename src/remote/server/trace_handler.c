/* When a trace starts and ends. Ranks start as soon as they hear of it, each at its own time, and
 * their recordings are cut to a common window afterwards. */
#include "config/values.h"
#include "remote/server/trace_collection.h"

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

static bool must_end(const trace_collection_t *collection)
{
    return task_is_over(collection->job, collection->task)
           || (collection->owner >= FIRST_REQUEST_ID && atomic_load(&collection->job->must_yield));
}

static bool sleep_for(const trace_collection_t *collection, double seconds)
{
    for (double until = clock_now() + seconds; clock_now() < until;
         clock_sleep(MIN(LOOK_EVERY_S, seconds)))
        if (must_end(collection))
            return false;
    return true;
}

/* Sets *step to the furthest that a rank was in when it started. */
static train_status_t start_ranks(trace_collection_t *collection, const record_order_t *order,
                                  int64_t *step)
{
    for (int rank = 0; rank < collection->job->layout->size; rank++) {
        bool is_chosen = false;
        if (rank_list_has(order->ranks, rank, &is_chosen) && is_chosen)
            collection_move(collection, rank, STAGE_ASKED);
    }
    if (!collection->in_stage[STAGE_ASKED])
        return FAIL(TRAIN_ERR_ARGUMENT, "the job has none of the ranks %s", order->ranks);
    conversation_send(&collection->conversation, 0, ORDER_RECORD, order, sizeof *order);
    double deadline = clock_now() + job_reply_timeout_s(collection->job);
    while (collection->in_stage[STAGE_ASKED] && clock_now() < deadline) {
        message_t message;
        recording_reply_t reply = {0};
        if (!conversation_next(&collection->conversation, &message))
            continue;
        MESSAGE_READ(&message, reply);
        if (reply.status != TRAIN_OK)
            return FAIL((train_status_t)reply.status, "rank %d %s", message.head.from,
                        reply.status == TRAIN_ERR_BUSY ? "is already being traced"
                                                       : "has no memory for a trace");
        collection_move(collection, message.head.from, STAGE_RECORDING);
        *step = MAX(*step, reply.step);
    }
    return TRAIN_OK;
}

static bool has_stalled(const trace_collection_t *collection, double timeout_s)
{
    status_watch_t *own = &collection->job->responder->status;
    if (timeout_s == 0)
        timeout_s = atomic_load(&own->shared->past_first_step)
                        ? MAX(TIMEOUT_STEPS * atomic_load(&own->step_time_s), LEAST_STEP_TIMEOUT_S)
                        : FIRST_STEP_TIMEOUT_S;
    double advanced_at = atomic_load(&own->advanced_at);
    return clock_now() - MAX(advanced_at, collection->last_heard) > timeout_s;
}

static void await_last_step(trace_collection_t *collection, double timeout_s)
{
    collection_order_stop(collection, collection->window.last_step);
    double deadline = clock_now() + LONGEST_TRACE_S;
    bool stalled = false;
    while (collection->in_stage[STAGE_RECORDING] && !stalled && !must_end(collection)) {
        collection_hear_stops(collection);
        stalled = has_stalled(collection, timeout_s) || clock_now() > deadline;
    }
    if (stalled)
        collection_note(collection, "the trace ended early, as its steps took too long");
}

static train_status_t record(trace_collection_t *collection, const plan_t *plan)
{
    int64_t step = -1;
    if (!sleep_for(collection, plan->delay_s))
        return FAIL(TRAIN_ERR_STATE, "the trace was ended before it began");
    TRY(start_ranks(collection, &plan->order, &step));
    trace_window_t *window = &collection->window;
    if (plan->steps > 0) {
        window->first_step = MIN(step, INT64_MAX / 2) + 1;
        window->last_step = window->first_step + (int64_t)plan->steps - 1;
        await_last_step(collection, plan->timeout_s);
    } else {
        collection->has_origin = true;
        window->origin_ns = clock_ns(CLOCK_MONOTONIC);
        sleep_for(collection, plan->duration_s);
        window->end_ns = clock_ns(CLOCK_MONOTONIC);
    }
    collection_stop(collection);
    return TRAIN_OK;
}

train_status_t handle_trace(job_facts_t *job, const task_t *task, json_t **answer)
{
    plan_t plan = {0};
    TRY(read_plan(task->request, &plan));
    if (atomic_load(&job->must_yield) || atomic_exchange(&job->is_tracing, true))
        return FAIL(TRAIN_ERR_BUSY, "the job is already being traced");
    trace_collection_t collection;
    train_status_t status = collection_open(&collection, job, task, OWNER_NOBODY);
    if (status == TRAIN_OK)
        status = record(&collection, &plan);
    if (status == TRAIN_OK)
        status = collection_write(&collection, job->trial_dir, plan.steps > 0, answer);
    collection_close(&collection);
    atomic_store(&job->is_tracing, false);
    return status;
}

static train_status_t collect(trace_collection_t *collection, json_t **answer)
{
    const json_t *request = collection->task->request;
    for (int rank = 0; rank < collection->job->layout->size; rank++)
        collection_move(collection, rank, STAGE_RECORDING);
    collection->window.last_step = json_get_int(request, "last_step", INT64_MAX);
    if (collection->owner == OWNER_PLAN)
        await_last_step(collection, 0);
    collection_stop(collection);
    return collection_write(
        collection, json_get_text(request, "logdir", collection->job->trial_dir), false, answer);
}

train_status_t handle_collect(job_facts_t *job, const task_t *task, json_t **answer)
{
    while (atomic_exchange(&job->is_tracing, true)) {
        atomic_store(&job->must_yield, true);
        clock_sleep(LOOK_EVERY_S);
    }
    atomic_store(&job->must_yield, false);
    trace_collection_t collection;
    train_status_t status =
        collection_open(&collection, job, task, (uint32_t)json_get_int(task->request, "owner", 0));
    if (status == TRAIN_OK)
        status = collect(&collection, answer);
    collection_close(&collection);
    atomic_store(&job->is_tracing, false);
    return status;
}
