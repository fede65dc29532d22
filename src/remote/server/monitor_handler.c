/* Has every rank watch itself for a while, and sums up what they saw. */
#include "profiler/spans.h"
#include "remote/server/request_handlers.h"

#define DEFAULT_WINDOW_S 1.0
#define LONGEST_WINDOW_S 600.0
#define STALL_STEPS 10.0
#define LEAST_STALL_S 0.75

typedef struct replies {
    const job_facts_t *job;
    int size;
    rank_status_t *statuses;
    const rank_status_t **ranks; /* NULL for those that have not answered */
} replies_t;

static void gather(replies_t *replies, const task_t *task, double duration_s)
{
    conversation_t conversation;
    conversation_open(&conversation, &replies->job->responder->queue);
    conversation_send(&conversation, 0, ORDER_WATCH, &duration_s, sizeof duration_s);
    double deadline = clock_now() + duration_s + job_reply_timeout_s(replies->job);
    for (int heard = 0;
         heard < replies->size && clock_now() < deadline && !atomic_load(task->is_cancelled);) {
        message_t reply;
        if (!conversation_next(&conversation, &reply))
            continue;
        rank_status_t *status = &replies->statuses[reply.head.from];
        MESSAGE_READ(&reply, *status);
        replies->ranks[reply.head.from] = status;
        heard++;
    }
    conversation_close(&conversation);
}

/* Where MPI calls leave no spans, no waiting at all means only that we cannot see it. */
static void forget_unseen_waits(replies_t *replies)
{
    bool sees_waits = replies->size == 1 || spans_see_communication();
    for (int rank = 0; rank < replies->size; rank++)
        sees_waits |= replies->statuses[rank].waiting_share > 0;
    for (int rank = 0; rank < replies->size && !sees_waits; rank++)
        replies->statuses[rank].waiting_share = NAN;
}

static json_t *known(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *step_or_null(int64_t step)
{
    return step < 0 ? json_null() : json_integer(step);
}

static json_t *host_of(const replies_t *replies, int rank)
{
    const json_t *facts = rank < 0 ? NULL : json_array_get(replies->job->ranks, (size_t)rank);
    return json_text(json_get_text(facts, "host", NULL));
}

static json_t *describe_rank(const replies_t *replies, int rank)
{
    const rank_status_t *status = replies->ranks[rank];
    return json_pack("{si so so so so so so so sI so}", "rank", rank, "host",
                     host_of(replies, rank), "step", step_or_null(status->step), "step_time_s",
                     known(status->step_time_s), "waiting_share", known(status->waiting_share),
                     "input_share", known(status->input_share), "cpu_percent",
                     known(status->cpu_percent), "gpu_percent", known(status->gpu_percent),
                     "memory_bytes", (json_int_t)status->memory_bytes, "span",
                     json_text(status->spans.text[0] ? status->spans.text : NULL));
}

/* The job is where its hindmost rank is, and goes at the pace of its slowest. */
static json_t *describe_job(const replies_t *replies, double duration_s)
{
    int64_t step = -1;
    double step_time_s = NAN, still_s = NAN;
    bool advanced = false, trains = false;
    mean_t busy = {0}, cpu = {0}, gpu = {0};
    for (int rank = 0; rank < replies->size; rank++) {
        const rank_status_t *status = replies->ranks[rank];
        if (!status)
            continue;
        step = status->step >= 0 && (step < 0 || status->step < step) ? status->step : step;
        step_time_s = fmax(step_time_s, status->step_time_s);
        still_s = fmin(still_s, status->still_s);
        advanced |= status->advanced;
        trains |= status->past_first_step;
        double busy_share = 1 - status->waiting_share - status->input_share;
        mean_add(&busy, busy_share < 0 ? 0 : busy_share);
        mean_add(&cpu, status->cpu_percent);
        mean_add(&gpu, status->gpu_percent);
    }
    bool stalled = trains && !advanced && still_s >= fmax(STALL_STEPS * step_time_s, LEAST_STALL_S);
    int straggler = straggler_find(replies->ranks, replies->size);
    return json_pack(
        "{ss so ss sf sf si so so so so so so so so so}", "id", replies->job->trial_id, "name",
        json_text(replies->job->trial_name), "state", stalled ? "stalled" : "running", "timestamp",
        clock_unix(), "duration_s", duration_s, "world_size", replies->size, "step",
        step_or_null(step), "steps_per_s", known(stalled ? 0 : 1 / step_time_s), "step_time_s",
        known(step_time_s), "still_s", known(still_s), "utilisation", known(MEAN_OF(busy)),
        "cpu_percent", known(MEAN_OF(cpu)), "gpu_percent", known(MEAN_OF(gpu)), "straggler",
        step_or_null(straggler), "straggler_host", host_of(replies, straggler));
}

static bool add_ranks(const replies_t *replies, bool in_detail, json_t *answer)
{
    json_auto_t *silent = json_array(), *ranks = in_detail ? json_array() : NULL;
    int failed = json_object_set(answer, "silent_ranks", silent)
                 | (in_detail && json_object_set(answer, "ranks", ranks));
    for (int rank = 0; rank < replies->size && !failed; rank++) {
        if (!replies->ranks[rank])
            failed = json_array_append_new(silent, json_integer(rank));
        else if (in_detail)
            failed = json_array_append_new(ranks, describe_rank(replies, rank));
    }
    return !failed;
}

train_status_t handle_monitor(job_facts_t *job, const task_t *task, json_t **answer)
{
    double duration_s = DEFAULT_WINDOW_S, level = 1;
    TRY(request_number(task->request, "duration_s", 0.001, LONGEST_WINDOW_S, &duration_s));
    TRY(request_number(task->request, "level", 1, 2, &level));
    size_t size = (size_t)job->layout->size;
    replies_t replies = {job, (int)size, memory_zeroed(size, sizeof(rank_status_t)),
                         memory_zeroed(size, sizeof(const rank_status_t *))};
    json_t *report = NULL;
    if (replies.statuses && replies.ranks) {
        gather(&replies, task, duration_s);
        forget_unseen_waits(&replies);
        report = describe_job(&replies, duration_s);
    }
    bool whole = report && add_ranks(&replies, level > 1, report);
    free(replies.statuses);
    free((void *)replies.ranks);
    *answer = report;
    return whole ? TRAIN_OK : FAIL_MEMORY();
}
