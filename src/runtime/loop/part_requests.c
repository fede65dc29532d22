#include "runtime/loop/parts.h"

#include <sched.h>

#define LONGEST_CLOCK_EXCHANGE_S 0.005

static bool send_to_rank(int to, const void *bytes, size_t size)
{
    _Static_assert((int)MESSAGE_MAX_BYTES <= (int)LINK_MESSAGE_BYTES,
                   "a message must fit a link's");
    return link_send(to, LINK_REQUEST, bytes, size);
}

static void run(loop_part_t *part, round_t *round)
{
    responder_t *responder = &((requests_part_t *)part)->responder;
    responder_run(responder, round->use_mpi ? send_to_rank : NULL, part->loop->is_ending);
    for (double until = clock_now() + LONGEST_CLOCK_EXCHANGE_S;
         round->use_mpi && responder_expects_clock_message(responder) && clock_now() < until;
         sched_yield()) {
        loop_receive(part->loop);
        responder_run(responder, send_to_rank, part->loop->is_ending);
    }
    round->longest_pause_s = fmin(round->longest_pause_s, responder_longest_pause_s(responder));
}

static void take_message(loop_part_t *part, const link_message_t *message)
{
    if (message->tag == LINK_REQUEST)
        responder_take(&((requests_part_t *)part)->responder, message->data, message->size);
}

bool requests_part_has_hung(requests_part_t *self, stall_watch_t *watch)
{
    const job_facts_t *job = &self->job;
    uint64_t effort = atomic_load(&job->effort);
    if (effort != watch->progress)
        shared_status_note_progress(self->part.loop->shared);
    return stall_watch_expired(watch, effort, WRITER_HUNG_S + 2 * job_reply_timeout_s(job));
}

static bool wind_up(loop_part_t *part)
{
    requests_part_t *self = (requests_part_t *)part;
    if (self->server && request_server_wind_up(self->server))
        request_server_close(self->server);
    else if (self->server && !requests_part_has_hung(self, &self->winding_up))
        return false;
    self->server = NULL;
    return true;
}

static void close_part(loop_part_t *part)
{
    responder_close(&((requests_part_t *)part)->responder);
}

void requests_part_add(loop_t *loop, requests_part_t *self)
{
    static const part_class_t class = {run, take_message, .wind_up = wind_up, .close = close_part};
    responder_open(&self->responder, loop->layout, loop->shared);
    loop_add(loop, &self->part, &class);
}
