/* Each rank's side of requests from outside: it passes orders down the tree and replies up, and
 * carries out its own share. The loop runs it. For one thread at a time. */
#pragma once

#include "aggregate/tree.h"
#include "remote/rank/status_watch.h"
#include "remote/rank/trace_sender.h"

typedef struct responder {
    const layout_t *layout;
    message_queue_t queue;
    status_watch_t status;
    trace_sender_t sender;
    double last_clock_message, last_message;
    size_t backlog;
} responder_t;

void responder_open(responder_t *responder, const layout_t *layout, shared_status_t *shared);
void responder_close(responder_t *responder);

/* A message from another rank. */
void responder_take(responder_t *responder, const char *bytes, size_t size);

/* One round. `send_to_rank` is NULL if this thread may not send. With `ending`, the program is
 * over. */
void responder_run(responder_t *responder, send_f send_to_rank, bool ending);

/* A clock's offset is only as exact as the answers are prompt: the loop should not sleep yet. */
bool responder_expects_clock_message(const responder_t *responder);
/* How long the loop may pause, at most. */
double responder_longest_pause_s(const responder_t *responder);
