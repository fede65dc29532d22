#include "remote/rank/responder.h"

#define CLOCK_EXCHANGE_S 0.001
#define EAGER_FOR_S 0.02
#define EAGER_PAUSE_S 0.0003
#define ATTENTIVE_PAUSE_S 0.01

void responder_open(responder_t *responder, const layout_t *layout, shared_status_t *shared)
{
    *responder = (responder_t){
        layout, .status.shared = shared,
        .sender = {&responder->queue, &shared->step, .shares_host = layout->node_rank == 0}};
    message_queue_open(&responder->queue, layout->rank, &shared->wake_service);
}

void responder_close(responder_t *responder)
{
    status_watch_run(&responder->status, &responder->queue, true);
    buffer_free(&responder->sender.recording);
    message_queue_close(&responder->queue);
}

static void answer_clock(responder_t *responder, const message_t *message)
{
    int64_t times[2] = {0, clock_ns(CLOCK_MONOTONIC)};
    MESSAGE_READ(message, times[0]);
    message_queue_send(&responder->queue, message->head.from, CLOCK_ANSWER, 0, times, sizeof times);
}

static void take(responder_t *responder, const message_t *message)
{
    const layout_t *layout = responder->layout;
    message_type_t type = message->head.type;
    double duration_s = 0;
    responder->last_message = clock_now();
    /* Ranks of one host need only one exchange. */
    if ((type == CLOCK_ASK && message->head.from >= layout->local_size)
        || (type == CLOCK_ANSWER && layout->node_rank))
        responder->last_clock_message = responder->last_message;
    for (int i = 0; type <= ORDER_FORGET && i < layout->child_count; i++)
        message_queue_forward(&responder->queue, layout->children[i], message);

    if (type == ORDER_WATCH) {
        MESSAGE_READ(message, duration_s);
        status_watch_begin(&responder->status, message->head.id, duration_s);
    } else if (type == ORDER_EXAMINE) {
        atomic_fetch_add(&responder->status.shared->examinations, 1);
    } else if (type == CLOCK_ASK) {
        answer_clock(responder, message);
    } else if (type <= ORDER_FORGET || type == CLOCK_ANSWER || type == FETCH) {
        trace_sender_take(&responder->sender, message);
    } else if (layout->rank) {
        message_queue_forward(&responder->queue, layout->parent, message);
    } else {
        message_queue_deliver(&responder->queue, message);
    }
}

static void take_all(responder_t *responder, const buffer_t *messages)
{
    size_t offset = 0;
    for (message_t message; message_next(messages, &offset, &message);)
        take(responder, &message);
}

void responder_take(responder_t *responder, const char *bytes, size_t size)
{
    take_all(responder, &(buffer_t){.data = (char *)bytes, .size = size});
}

static void take_own(responder_t *responder)
{
    while (atomic_load(&responder->queue.is_busy)) {
        buffer_auto_t messages = message_queue_take_own(&responder->queue);
        bool had_none = !messages.size;
        take_all(responder, &messages);
        if (had_none)
            return;
    }
}

void responder_run(responder_t *responder, send_f send_to_rank, bool ending)
{
    take_own(responder);
    status_watch_run(&responder->status, &responder->queue, ending);
    int64_t asked_ns = responder->sender.asked_ns;
    /* A question that had to wait for MPI would give a loose bound. */
    if (send_to_rank || !responder->layout->rank)
        trace_sender_run(&responder->sender, ending,
                         !responder->backlog || !responder->layout->rank);
    if (responder->sender.asked_ns && responder->sender.asked_ns != asked_ns
        && responder->layout->node_rank)
        responder->last_clock_message = clock_now();
    take_own(responder);
    if (send_to_rank)
        responder->backlog = atomic_load(&responder->queue.is_busy)
                                 ? message_queue_send_out(&responder->queue, send_to_rank)
                                 : 0;
}

bool responder_expects_clock_message(const responder_t *responder)
{
    return responder->last_clock_message > 0
           && clock_now() - responder->last_clock_message < CLOCK_EXCHANGE_S;
}

double responder_longest_pause_s(const responder_t *responder)
{
    if (responder->last_message > 0 && clock_now() - responder->last_message < EAGER_FOR_S)
        return EAGER_PAUSE_S;
    if (responder->sender.fetcher)
        return 4 * EAGER_PAUSE_S;
    return atomic_load(&responder->queue.is_busy) || responder->status.window_count
                   || trace_sender_is_busy(&responder->sender)
               ? ATTENTIVE_PAUSE_S
               : INFINITY;
}
