#include "runtime/loop/tree_links.h"

#include "comm/link.h"

void neighbours_init(neighbours_t *neighbours, const layout_t *layout, merge_t *merge,
                     agent_t *agent)
{
    *neighbours = (neighbours_t){.layout = layout,
                                 .merge = merge,
                                 .agent = agent,
                                 .orders = {.credit = SOURCE_WINDOW_BYTES, .hint = -1}};
    for (int i = 0; i < layout->child_count; i++)
        neighbours->children[i] = (struct child){.credit = SOURCE_WINDOW_BYTES, .hint = -1};
}

static void take_from_child(neighbours_t *neighbours, const link_message_t *message)
{
    for (int i = 0; i < neighbours->layout->child_count; i++) {
        if (neighbours->layout->children[i] != message->sender)
            continue;
        neighbours->children[i].ended |= message->tag == LINK_END;
        neighbours->children[i].received += message->size;
        source_receive(merge_source(neighbours->merge, 1 + i), message->data, message->size);
    }
}

size_t neighbours_receive(neighbours_t *neighbours)
{
    size_t received = 0;
    link_message_t message;
    while (link_receive(&message)) {
        if (message.tag == LINK_ORDERS) {
            memcpy(&neighbours->orders, message.data, message.size);
            merge_take_hint(neighbours->merge, neighbours->orders.hint);
        } else if (message.tag == LINK_POST) {
            agent_take(neighbours->agent, message.data, message.size);
        } else {
            take_from_child(neighbours, &message);
            received += message.size;
        }
    }
    return received;
}

size_t neighbours_send_up(neighbours_t *neighbours, buffer_t *frames, bool last)
{
    int parent = neighbours->layout->parent;
    size_t allowed = (size_t)LESSER(frames->size, neighbours->orders.credit - neighbours->sent);
    size_t sent = 0;
    while (sent < allowed) {
        size_t size = LESSER(allowed - sent, LINK_MESSAGE_BYTES);
        if (!link_send(parent, LINK_STREAM, frames->data + sent, size))
            break;
        sent += size;
    }
    buffer_drop_front(frames, sent);
    neighbours->sent += sent;
    if (last && !frames->size && !neighbours->end_sent)
        neighbours->end_sent = link_send(parent, LINK_END, "", 0);
    return sent;
}

bool neighbours_carry_post(int to, const void *bytes, size_t size)
{
    _Static_assert((int)MESSAGE_MAX_BYTES <= (int)LINK_MESSAGE_BYTES,
                   "a message must fit a link's");
    return link_send(to, LINK_POST, bytes, size);
}

/* Credit goes out in large pieces, or at once to a child that has none left. */
static bool has_news(const struct child *child, const orders_t *orders)
{
    uint64_t more = orders->credit - child->credit;
    return more >= SOURCE_WINDOW_BYTES / 4 || (more && child->received == child->credit)
           || orders->hint > child->hint || orders->dying != child->told_dying || orders->closed;
}

void neighbours_send_orders(neighbours_t *neighbours)
{
    for (int i = 0; i < neighbours->layout->child_count; i++) {
        struct child *child = &neighbours->children[i];
        orders_t orders = neighbours->orders;
        orders.credit =
            GREATER(source_credit(merge_source(neighbours->merge, 1 + i)), child->credit);
        orders.hint = merge_hint_for(neighbours->merge, 1 + i);
        orders.closed = orders.closed && child->ended;
        size_t size = orders.closed ? sizeof orders : offsetof(orders_t, outcome_text);
        if (child->told_closed || !has_news(child, &orders)
            || !link_send(neighbours->layout->children[i], LINK_ORDERS, &orders, size))
            continue;
        child->credit = orders.credit;
        child->hint = GREATER(child->hint, orders.hint);
        child->told_dying = orders.dying;
        child->told_closed = orders.closed;
    }
}

bool neighbours_are_done(const neighbours_t *neighbours)
{
    for (int i = 0; i < neighbours->layout->child_count; i++)
        if (!neighbours->children[i].told_closed)
            return false;
    return neighbours->orders.closed && link_is_idle();
}
