#include "remote/rank/trace_sender.h"

#include "config/values.h"
#include "platform/process.h"

/* A measurement ends at the first of these, once it has had one exchange. */
#define MEASURE_FOR_S 0.3
enum {
    MOST_EXCHANGES = 32,
    GOOD_ENOUGH_NS = 4000,
    LEAST_ROUNDS = 4, /* for a rank that talks only once a step */
};

enum {
    PIECE_BYTES = MESSAGE_MAX_BYTES - sizeof(message_head_t),
    PIECES_PER_ROUND = 128
};

static void forget(trace_sender_t *sender, uint32_t owner)
{
    /* The program may have started its next recording by now; it discards its own. */
    if (owner != OWNER_PROGRAM)
        tracer_discard(owner);
    if (owner != sender->owner)
        return;
    buffer_free(&sender->recording);
    sender->id = sender->fetcher = 0;
}

static void begin_recording(trace_sender_t *sender, const message_t *message)
{
    message_queue_t *queue = sender->queue;
    record_order_t order = {0};
    bool is_chosen;
    MESSAGE_READ(message, order);
    if (!rank_list_has(order.ranks, queue->rank, &is_chosen) || !is_chosen)
        return;
    /* Rank 0 runs one request's trace at a time, so an earlier one's is left over. */
    uint32_t owner = tracer_status().owner;
    if (owner >= FIRST_REQUEST_ID)
        forget(sender, owner);
    train_status_t status = tracer_start(message->head.id, &order.setup);
    /* Read only now, so that every later step is in the recording from its start. */
    recording_reply_t reply = {atomic_load(sender->step), status};
    message_queue_send(queue, queue->rank, REPLY_RECORDING, message->head.id, &reply, sizeof reply);
}

static void take_stop(trace_sender_t *sender, const message_t *message)
{
    stop_order_t order = {0};
    MESSAGE_READ(message, order);
    if (order.last_step < 0)
        tracer_stop((uint32_t)order.owner, false);
    else
        tracer_stop_after((uint32_t)order.owner, order.last_step);
    if (sender->recording.size && sender->owner == order.owner)
        return; /* it has answered already */
    buffer_free(&sender->recording);
    sender->fetcher = 0;
    sender->id = message->head.id;
    sender->owner = (uint32_t)order.owner;
}

static void take_clock_answer(trace_sender_t *sender, const message_t *message)
{
    int64_t heard_ns = clock_ns(CLOCK_MONOTONIC), times[2] = {0};
    MESSAGE_READ(message, times);
    if (!sender->measuring || times[0] != sender->asked_ns)
        return;
    clock_offset_add(&sender->offsets[sender->measuring - 1], times[0], times[1], heard_ns,
                     sender->shares_host);
    sender->asked_ns = 0;
}

void trace_sender_take(trace_sender_t *sender, const message_t *message)
{
    uint32_t owner = OWNER_NOBODY;
    if (message->head.type == ORDER_RECORD) {
        begin_recording(sender, message);
    } else if (message->head.type == ORDER_STOP) {
        take_stop(sender, message);
    } else if (message->head.type == ORDER_FORGET) {
        MESSAGE_READ(message, owner);
        forget(sender, owner);
    } else if (message->head.type == CLOCK_ANSWER) {
        take_clock_answer(sender, message);
    } else if (message->head.type == FETCH) {
        sender->fetcher = message->head.id;
        sender->sent = 0;
    }
}

/* Returns true once that offset, 0 or 1, has been measured. */
static bool measure(trace_sender_t *sender, int which)
{
    if (sender->measured > which)
        return true;
    if (!sender->measuring) {
        sender->measuring = which + 1;
        sender->measuring_since = clock_now();
    }
    const clock_offset_t *offset = &sender->offsets[which];
    bool is_done = offset->exchanges >= MOST_EXCHANGES
                   || offset->most_ns - offset->least_ns <= GOOD_ENOUGH_NS
                   || (offset->exchanges >= LEAST_ROUNDS
                       && clock_now() - sender->measuring_since > MEASURE_FOR_S);
    if (offset->exchanges && is_done) {
        sender->measuring = 0;
        sender->asked_ns = 0; /* an answer that is on its way will be ignored */
        sender->measured = which + 1;
    } else if (!sender->asked_ns) {
        sender->asked_ns = clock_ns(CLOCK_MONOTONIC);
        message_queue_send(sender->queue, 0, CLOCK_ASK, 0, &sender->asked_ns, sizeof(int64_t));
    }
    return sender->measured > which;
}

static void report_stopped(trace_sender_t *sender)
{
    message_queue_t *queue = sender->queue;
    stopped_reply_t reply = {0};
    tracer_take(sender->owner, &sender->recording);
    if (sender->recording.failed) {
        reply.status = TRAIN_ERR_MEMORY;
        buffer_free(&sender->recording);
    } else if (sender->recording.size) {
        recording_head_t *head = (void *)sender->recording.data;
        clock_offset_apply(sender->offsets[0], sender->offsets[1], head);
        snprintf(head->host, sizeof head->host, "%s", host_name().text);
        reply = (stopped_reply_t){sender->recording.size, head->began.ns, TRAIN_OK};
    }
    message_queue_send(queue, queue->rank, REPLY_STOPPED, sender->id, &reply, sizeof reply);
    sender->id = 0;
}

static void send_pieces(trace_sender_t *sender)
{
    const buffer_t *recording = &sender->recording;
    for (int i = 0; i < PIECES_PER_ROUND && sender->sent < recording->size; i++) {
        size_t size = MIN(recording->size - sender->sent, PIECE_BYTES);
        message_queue_send(sender->queue, 0, PIECE, sender->fetcher, recording->data + sender->sent,
                           size);
        sender->sent += size;
    }
    if (sender->sent == recording->size)
        sender->fetcher = 0;
}

void trace_sender_run(trace_sender_t *sender, bool ending, bool has_room)
{
    if (ending && sender->id)
        tracer_stop(sender->owner, true);
    tracer_status_t tracer = tracer_status();
    if (!tracer.owner || tracer.serial != sender->serial) {
        memset(sender->offsets, 0, sizeof sender->offsets);
        sender->measuring = sender->measured = 0;
        sender->asked_ns = 0;
        sender->serial = tracer.serial;
    }
    bool is_wanted = sender->id && tracer.owner == sender->owner;
    /* Nobody waits for an exchange that no request needs, so none starts near the end. */
    bool start_is_known = tracer.owner && (is_wanted || !ending) && measure(sender, 0);
    bool is_yet_to_start = sender->owner == OWNER_PLAN && tracer.plan_is_pending;
    if (is_wanted ? tracer.stopped && start_is_known && measure(sender, 1)
                  : sender->id && !is_yet_to_start)
        report_stopped(sender);
    if (sender->fetcher && has_room)
        send_pieces(sender);
}
