#include "runtime/loop/tree_links.h"

void tree_links_init(tree_links_t *links, const layout_t *layout, merge_t *merge)
{
    *links = (tree_links_t){
        .layout = layout, .merge = merge, .control = {.credit = SOURCE_WINDOW_BYTES, .hint = -1}};
    for (int i = 0; i < layout->child_count; i++)
        links->children[i] = (struct child){.credit = SOURCE_WINDOW_BYTES, .hint = -1};
}

size_t tree_links_take(tree_links_t *links, const link_message_t *message)
{
    if (message->tag == LINK_CONTROL) {
        memcpy(&links->control, message->data, message->size);
        merge_take_hint(links->merge, links->control.hint);
    }
    if (message->tag != LINK_STREAM && message->tag != LINK_END)
        return 0;
    for (int i = 0; i < links->layout->child_count; i++) {
        if (links->layout->children[i] != message->sender)
            continue;
        links->children[i].ended |= message->tag == LINK_END;
        links->children[i].received += message->size;
        source_receive(merge_source(links->merge, 1 + i), message->data, message->size);
    }
    return message->size;
}

size_t tree_links_send_up(tree_links_t *links, buffer_t *frames, bool last)
{
    int parent = links->layout->parent;
    size_t allowed = (size_t)MIN(frames->size, links->control.credit - links->sent);
    size_t sent = 0;
    while (sent < allowed) {
        size_t size = MIN(allowed - sent, LINK_MESSAGE_BYTES);
        if (!link_send(parent, LINK_STREAM, frames->data + sent, size))
            break;
        sent += size;
    }
    buffer_drop_front(frames, sent);
    links->sent += sent;
    if (last && !frames->size && !links->end_sent)
        links->end_sent = link_send(parent, LINK_END, "", 0);
    return sent;
}

/* Credit goes out in large pieces, or at once to a child that has none left. */
static bool has_news(const struct child *child, const tree_control_t *control)
{
    uint64_t more = control->credit - child->credit;
    return more >= SOURCE_WINDOW_BYTES / 4 || (more && child->received == child->credit)
           || control->hint > child->hint || control->dying != child->told_dying || control->closed
           || control->finalizer.is_known != child->told_finalizer
           || control->lead_pulse != child->lead_pulse;
}

void tree_links_send_control(tree_links_t *links)
{
    for (int i = 0; i < links->layout->child_count; i++) {
        struct child *child = &links->children[i];
        tree_control_t control = links->control;
        control.credit = MAX(source_credit(merge_source(links->merge, 1 + i)), child->credit);
        control.hint = merge_hint_for(links->merge, 1 + i);
        control.closed = control.closed && child->ended;
        size_t size = control.closed ? sizeof control : offsetof(tree_control_t, outcome);
        if (child->told_closed || !has_news(child, &control)
            || !link_send(links->layout->children[i], LINK_CONTROL, &control, size))
            continue;
        child->credit = control.credit;
        child->hint = MAX(child->hint, control.hint);
        child->lead_pulse = control.lead_pulse;
        child->told_finalizer = control.finalizer.is_known;
        child->told_dying = control.dying;
        child->told_closed = control.closed;
    }
}

bool tree_links_are_done(const tree_links_t *links)
{
    for (int i = 0; i < links->layout->child_count; i++)
        if (!links->children[i].told_closed)
            return false;
    return links->control.closed && link_is_idle();
}
