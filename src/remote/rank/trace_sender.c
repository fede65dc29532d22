#include "remote/rank/trace_sender.h"

#include "config/values.h"
#include "platform/process.h"

#include <stdio.h>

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

static void forget(handover_t *handover, uint32_t owner)
{
    /* The program may have started its next recording by now; it discards its own. */
    if (owner != OWNER_PROGRAM)
        tracer_discard(owner);
    if (owner != handover->owner)
        return;
    buffer_free(&handover->recording);
    handover->id = handover->fetcher = 0;
}

static void begin_recording(handover_t *handover, const message_t *message, int64_t step)
{
    post_t *post = handover->post;
    record_order_t order = {0};
    bool is_chosen;
    MESSAGE_READ(message, order);
    if (!rank_list_has(order.ranks, post->rank, &is_chosen) || !is_chosen)
        return;
    /* Rank 0 runs one request's trace at a time, so an earlier one's is left over. */
    uint32_t owner = tracer_status().owner;
    if (owner >= FIRST_REQUEST_ID)
        forget(handover, owner);
    recording_reply_t reply = {step, tracer_start(message->head.id, &order.setup)};
    post_send(post, post->rank, REPLY_RECORDING, message->head.id, &reply, sizeof reply);
}

static void take_stop(handover_t *handover, const message_t *message)
{
    stop_order_t order = {0};
    MESSAGE_READ(message, order);
    if (order.last_step < 0)
        tracer_stop((uint32_t)order.owner, false);
    else
        tracer_stop_after((uint32_t)order.owner, order.last_step);
    if (handover->recording.size && handover->owner == order.owner)
        return; /* it has answered already */
    buffer_free(&handover->recording);
    handover->fetcher = 0;
    handover->id = message->head.id;
    handover->owner = (uint32_t)order.owner;
}

static void take_clock_answer(handover_t *handover, const message_t *message)
{
    int64_t heard_ns = clock_ns(CLOCK_MONOTONIC), times[2] = {0};
    MESSAGE_READ(message, times);
    if (!handover->measuring || times[0] != handover->asked_ns)
        return;
    clock_offset_add(&handover->offsets[handover->measuring - 1], times[0], times[1], heard_ns,
                     handover->shares_host);
    handover->asked_ns = 0;
}

void handover_take(handover_t *handover, const message_t *message, int64_t step)
{
    uint32_t owner = OWNER_NOBODY;
    if (message->head.type == ORDER_RECORD) {
        begin_recording(handover, message, step);
    } else if (message->head.type == ORDER_STOP) {
        take_stop(handover, message);
    } else if (message->head.type == ORDER_FORGET) {
        MESSAGE_READ(message, owner);
        forget(handover, owner);
    } else if (message->head.type == CLOCK_ANSWER) {
        take_clock_answer(handover, message);
    } else if (message->head.type == FETCH) {
        handover->fetcher = message->head.id;
        handover->sent = 0;
    }
}

/* Returns true once that offset, 0 or 1, has been measured. */
static bool measure(handover_t *handover, int which)
{
    if (handover->measured > which)
        return true;
    if (!handover->measuring) {
        handover->measuring = which + 1;
        handover->measuring_since = clock_now();
        handover->rounds = 0;
    }
    const clock_offset_t *offset = &handover->offsets[which];
    bool is_done = offset->exchanges >= MOST_EXCHANGES
                   || offset->most_ns - offset->least_ns <= GOOD_ENOUGH_NS
                   || (offset->exchanges >= LEAST_ROUNDS
                       && clock_now() - handover->measuring_since > MEASURE_FOR_S);
    if (offset->exchanges && is_done) {
        handover->measuring = 0;
        handover->asked_ns = 0; /* an answer that is on its way will be ignored */
        handover->measured = which + 1;
    } else if (!handover->asked_ns) {
        handover->asked_ns = clock_ns(CLOCK_MONOTONIC);
        post_send(handover->post, 0, CLOCK_ASK, 0, &handover->asked_ns, sizeof(int64_t));
    }
    return handover->measured > which;
}

static void report_stopped(handover_t *handover)
{
    post_t *post = handover->post;
    stopped_reply_t reply = {0};
    tracer_take(handover->owner, &handover->recording);
    if (handover->recording.failed) {
        reply.status = TRAIN_ERR_MEMORY;
        buffer_free(&handover->recording);
    } else if (handover->recording.size) {
        recording_head_t *head = (void *)handover->recording.data;
        clock_offset_apply(handover->offsets[0], handover->offsets[1], head);
        snprintf(head->host, sizeof head->host, "%s", host_name().text);
        reply = (stopped_reply_t){handover->recording.size, head->began.ns, TRAIN_OK};
    }
    post_send(post, post->rank, REPLY_STOPPED, handover->id, &reply, sizeof reply);
    handover->id = 0;
}

static void send_pieces(handover_t *handover)
{
    const buffer_t *recording = &handover->recording;
    for (int i = 0; i < PIECES_PER_ROUND && handover->sent < recording->size; i++) {
        size_t size = LESSER(recording->size - handover->sent, PIECE_BYTES);
        post_send(handover->post, 0, PIECE, handover->fetcher, recording->data + handover->sent,
                  size);
        handover->sent += size;
    }
    if (handover->sent == recording->size)
        handover->fetcher = 0;
}

void handover_run(handover_t *handover, bool ending, bool has_room)
{
    if (ending && handover->id)
        tracer_stop(handover->owner, true);
    tracer_status_t tracer = tracer_status();
    if (!tracer.owner || tracer.serial != handover->serial) {
        memset(handover->offsets, 0, sizeof handover->offsets);
        handover->measuring = handover->measured = 0;
        handover->asked_ns = 0;
        handover->serial = tracer.serial;
    }
    bool is_wanted = handover->id && tracer.owner == handover->owner;
    /* Nobody waits for an exchange that no request needs, so none starts near the end. */
    bool start_is_known = tracer.owner && (is_wanted || !ending) && measure(handover, 0);
    bool is_yet_to_start = handover->owner == OWNER_PLAN && tracer.plan_is_pending;
    if (is_wanted ? tracer.stopped && start_is_known && measure(handover, 1)
                  : handover->id && !is_yet_to_start)
        report_stopped(handover);
    if (handover->fetcher && has_room)
        send_pieces(handover);
}
