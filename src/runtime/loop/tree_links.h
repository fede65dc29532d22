/* A rank's conversation with its parent and children: frames go up, as far as credit allows, and
 * orders come down. */
#pragma once

#include "aggregate/merge.h"
#include "remote/rank/responder.h"

/* Sent whole whenever it changes enough to matter; the latest one counts. */
typedef struct orders {
    uint64_t credit;
    int64_t hint;
    bool dying;  /* a rank has failed: pass on everything now */
    bool closed; /* the last message: the trial has ended, with this outcome */
    train_status_t outcome;
    char outcome_text[ERROR_TEXT_SIZE];
} orders_t;

typedef struct neighbours {
    const layout_t *layout;
    merge_t *merge;
    agent_t *agent;
    orders_t orders; /* from the parent; the root writes its own */
    uint64_t sent;
    bool end_sent;
    struct child {
        uint64_t received, credit;
        int64_t hint;
        bool ended, told_dying, told_closed;
    } children[TREE_MAX_CHILDREN];
} neighbours_t;

void neighbours_init(neighbours_t *neighbours, const layout_t *layout, merge_t *merge,
                     agent_t *agent);

/* Both return how many bytes of frames they moved. */
size_t neighbours_receive(neighbours_t *neighbours);
/* Sends from the front of `frames`. With `last`, the stream ends once they have gone. */
size_t neighbours_send_up(neighbours_t *neighbours, buffer_t *frames, bool last);

/* A carry_f. */
bool neighbours_carry_post(int to, const void *bytes, size_t size);

void neighbours_send_orders(neighbours_t *neighbours);

/* Is the conversation over, with no message left on its way? */
bool neighbours_are_done(const neighbours_t *neighbours);
