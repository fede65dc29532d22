/* Each rank's side of requests from outside: it passes orders down the tree and replies up, and
 * carries out its own share. The pump runs it. For one thread at a time. */
#pragma once

#include "aggregate/tree.h"
#include "remote/rank/status_watch.h"
#include "remote/rank/trace_sender.h"

typedef struct agent {
    const layout_t *layout;
    post_t post;
    status_watch_t status;
    handover_t handover;
    double last_clock_talk, last_message;
    size_t backlog;
} agent_t;

void agent_open(agent_t *agent, const layout_t *layout, rank_page_t *page);
void agent_close(agent_t *agent);

/* A message from another rank. */
void agent_take(agent_t *agent, const char *bytes, size_t size);

/* One round. `carry` is NULL if this thread may not send. With `ending`, the program is over. */
void agent_run(agent_t *agent, carry_f carry, bool ending);

/* A clock's offset is only as exact as the answers are prompt: the pump should not sleep yet. */
bool agent_expects_clock_talk(const agent_t *agent);
/* How long the pump may pause, at most. */
double agent_longest_pause_s(const agent_t *agent);
