#include "remote/message_queue.h"

#define MOMENT_S 0.02

enum {
    MOST_WAITING_BYTES = 16 << 20
};

void post_open(post_t *post, int rank, bell_t *wake_pump)
{
    *post = (post_t){rank, wake_pump, .last_id = FIRST_REQUEST_ID};
    pthread_mutex_init(&post->mutex, NULL);
}

static void unlock(post_t *post)
{
    atomic_store(&post->is_busy, post->own.size || post->others.size || post->conversations);
    pthread_mutex_unlock(&post->mutex);
}

void post_close(post_t *post)
{
    pthread_mutex_lock(&post->mutex);
    buffer_free(&post->own);
    buffer_free(&post->others);
    unlock(post);
}

static void append_message(buffer_t *queue, const int *to, const message_t *message)
{
    bool fits = buffer_room(queue, sizeof *to + sizeof message->head + message->head.size);
    if (!fits)
        return;
    buffer_append(queue, to, to ? sizeof *to : 0);
    buffer_append(queue, &message->head, sizeof message->head);
    buffer_append(queue, message->payload, message->head.size);
}

void post_forward(post_t *post, int to, const message_t *message)
{
    pthread_mutex_lock(&post->mutex);
    if (to == post->rank)
        append_message(&post->own, NULL, message);
    else if (post->others.size < MOST_WAITING_BYTES)
        append_message(&post->others, &to, message);
    unlock(post);
}

void post_send(post_t *post, int to, message_type_t type, uint32_t id, const void *payload,
               size_t size)
{
    post_forward(post, to, &(message_t){{type, id, post->rank, (uint32_t)size}, payload});
}

bool message_next(const buffer_t *messages, size_t *offset, message_t *message)
{
    if (*offset >= messages->size)
        return false;
    memcpy(&message->head, messages->data + *offset, sizeof message->head);
    message->payload = messages->data + *offset + sizeof message->head;
    *offset += sizeof message->head + message->head.size;
    return true;
}

size_t post_carry(post_t *post, carry_f carry)
{
    pthread_mutex_lock(&post->mutex);
    buffer_t *queue = &post->others;
    size_t carried = 0;
    message_t message;
    for (size_t end = sizeof(int); message_next(queue, &end, &message); end += sizeof(int)) {
        int to;
        memcpy(&to, queue->data + carried, sizeof to);
        if (!carry(to, queue->data + carried + sizeof to, end - carried - sizeof to))
            break;
        carried = end;
    }
    buffer_drop_front(queue, carried);
    size_t left = queue->size;
    unlock(post);
    return left;
}

buffer_t post_take_own(post_t *post)
{
    pthread_mutex_lock(&post->mutex);
    buffer_t own = post->own;
    post->own = (buffer_t){0};
    unlock(post);
    return own;
}

void conversation_open(conversation_t *conversation, post_t *post)
{
    pthread_mutex_lock(&post->mutex);
    *conversation = (conversation_t){post, ++post->last_id, .next = post->conversations};
    post->conversations = conversation;
    unlock(post);
}

void conversation_close(conversation_t *conversation)
{
    post_t *post = conversation->post;
    pthread_mutex_lock(&post->mutex);
    conversation_t **link = &post->conversations;
    while (*link != conversation)
        link = &(*link)->next;
    *link = conversation->next;
    unlock(post);
    buffer_free(&conversation->incoming);
    buffer_free(&conversation->reading);
}

void conversation_send(conversation_t *conversation, int to, message_type_t type,
                       const void *payload, size_t size)
{
    post_send(conversation->post, to, type, conversation->id, payload, size);
    bell_ring(conversation->post->wake_pump);
}

static bool refill(conversation_t *conversation)
{
    buffer_t spent = conversation->reading;
    buffer_clear(&spent);
    pthread_mutex_lock(&conversation->post->mutex);
    conversation->reading = conversation->incoming;
    conversation->incoming = spent;
    pthread_mutex_unlock(&conversation->post->mutex);
    conversation->read = 0;
    return conversation->reading.size;
}

bool conversation_next(conversation_t *conversation, message_t *message)
{
    unsigned rings = bell_count(&conversation->arrived);
    if (conversation->read == conversation->reading.size && !refill(conversation)) {
        bell_wait(&conversation->arrived, rings, MOMENT_S);
        refill(conversation);
    }
    return message_next(&conversation->reading, &conversation->read, message);
}

void post_deliver(post_t *post, const message_t *reply)
{
    pthread_mutex_lock(&post->mutex);
    conversation_t *conversation = post->conversations;
    while (conversation && conversation->id != reply->head.id)
        conversation = conversation->next;
    if (conversation) {
        bool was_empty = !conversation->incoming.size;
        append_message(&conversation->incoming, NULL, reply);
        if (was_empty)
            bell_ring(&conversation->arrived);
    }
    pthread_mutex_unlock(&post->mutex);
}
