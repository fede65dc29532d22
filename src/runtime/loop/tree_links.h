/* A rank's exchange with its parent and children: frames go up, as far as credit allows, and
 * control messages come down. */
#pragma once

#include "aggregate/merge.h"
#include "aggregate/tree.h"
#include "runtime/loop/loop.h"

/* Sent whole whenever it changes enough to matter; the latest one counts. */
typedef struct tree_control {
    uint64_t credit;
    int64_t hint;
    unsigned lead_pulse; /* see the shared status */
    finalizer_t finalizer;
    bool dying;  /* a rank has failed: pass on everything now */
    bool closed; /* the last message: the trial has ended, with this outcome */
    saved_error_t outcome;
} tree_control_t;

typedef struct tree_links {
    const layout_t *layout;
    merge_t *merge;
    tree_control_t control; /* from the parent; the root writes its own */
    uint64_t sent;
    bool end_sent;
    struct child {
        uint64_t received, credit;
        int64_t hint;
        unsigned lead_pulse;
        bool ended, told_finalizer, told_dying, told_closed;
    } children[TREE_MAX_CHILDREN];
} tree_links_t;

void tree_links_init(tree_links_t *links, const layout_t *layout, merge_t *merge);

/* Both return how many bytes of frames they moved. */
size_t tree_links_take(tree_links_t *links, const link_message_t *message);
/* Sends from the front of `frames`. With `last`, the stream ends once they have gone. */
size_t tree_links_send_up(tree_links_t *links, buffer_t *frames, bool last);

void tree_links_send_control(tree_links_t *links);

/* Is the exchange over, with no message left on its way? */
bool tree_links_are_done(const tree_links_t *links);
