#include "remote/rank/responder.h"

#include <math.h>

#define CLOCK_TALK_S 0.001
#define EAGER_FOR_S 0.02
#define EAGER_PAUSE_S 0.0003
#define ATTENTIVE_PAUSE_S 0.01

void agent_open(agent_t *agent, const layout_t *layout, rank_page_t *page)
{
    *agent = (agent_t){layout, .status.page = page,
                       .handover = {&agent->post, .shares_host = layout->node_rank == 0}};
    post_open(&agent->post, layout->rank, &page->bell);
}

void agent_close(agent_t *agent)
{
    status_watch_run(&agent->status, &agent->post, true);
    buffer_free(&agent->handover.recording);
    post_close(&agent->post);
}

static void answer_clock(agent_t *agent, const message_t *message)
{
    int64_t times[2] = {0, clock_ns(CLOCK_MONOTONIC)};
    MESSAGE_READ(message, times[0]);
    post_send(&agent->post, message->head.from, CLOCK_ANSWER, 0, times, sizeof times);
}

static void take(agent_t *agent, const message_t *message)
{
    const layout_t *layout = agent->layout;
    message_type_t type = message->head.type;
    double duration_s = 0;
    agent->last_message = clock_now();
    /* Ranks of one host need only one exchange. */
    if ((type == CLOCK_ASK && message->head.from >= layout->local_size)
        || (type == CLOCK_ANSWER && layout->node_rank))
        agent->last_clock_talk = agent->last_message;
    for (int i = 0; type <= ORDER_FORGET && i < layout->child_count; i++)
        post_forward(&agent->post, layout->children[i], message);

    if (type == ORDER_WATCH) {
        MESSAGE_READ(message, duration_s);
        status_watch_begin(&agent->status, message->head.id, duration_s);
    } else if (type == CLOCK_ASK) {
        answer_clock(agent, message);
    } else if (type <= ORDER_FORGET || type == CLOCK_ANSWER || type == FETCH) {
        handover_take(&agent->handover, message, atomic_load(&agent->status.page->step));
    } else if (layout->rank) {
        post_forward(&agent->post, layout->parent, message);
    } else {
        post_deliver(&agent->post, message);
    }
}

static void take_all(agent_t *agent, const buffer_t *messages)
{
    size_t offset = 0;
    for (message_t message; message_next(messages, &offset, &message);)
        take(agent, &message);
}

void agent_take(agent_t *agent, const char *bytes, size_t size)
{
    take_all(agent, &(buffer_t){.data = (char *)bytes, .size = size});
}

static void take_own(agent_t *agent)
{
    while (atomic_load(&agent->post.is_busy)) {
        buffer_t messages = post_take_own(&agent->post);
        bool had_none = !messages.size;
        take_all(agent, &messages);
        buffer_free(&messages);
        if (had_none)
            return;
    }
}

void agent_run(agent_t *agent, carry_f carry, bool ending)
{
    take_own(agent);
    status_watch_run(&agent->status, &agent->post, ending);
    int64_t asked_ns = agent->handover.asked_ns;
    /* A question that had to wait for MPI would give a loose bound. */
    if (carry || !agent->layout->rank)
        handover_run(&agent->handover, ending, !agent->backlog || !agent->layout->rank);
    if (agent->handover.asked_ns && agent->handover.asked_ns != asked_ns
        && agent->layout->node_rank)
        agent->last_clock_talk = clock_now();
    take_own(agent);
    if (carry)
        agent->backlog = atomic_load(&agent->post.is_busy) ? post_carry(&agent->post, carry) : 0;
}

bool agent_expects_clock_talk(const agent_t *agent)
{
    return agent->last_clock_talk > 0 && clock_now() - agent->last_clock_talk < CLOCK_TALK_S;
}

double agent_longest_pause_s(const agent_t *agent)
{
    if (agent->last_message > 0 && clock_now() - agent->last_message < EAGER_FOR_S)
        return EAGER_PAUSE_S;
    if (agent->handover.fetcher)
        return 4 * EAGER_PAUSE_S;
    return atomic_load(&agent->post.is_busy) || agent->status.window_count
                   || handover_is_busy(&agent->handover)
               ? ATTENTIVE_PAUSE_S
               : INFINITY;
}
