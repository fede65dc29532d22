#include "remote/message_queue.h"

#define MOMENT_S 0.02

enum {
    MOST_WAITING_BYTES = 16 << 20
};

void message_queue_open(message_queue_t *queue, int rank, condition_t *wake_loop)
{
    *queue = (message_queue_t){rank, wake_loop, .last_id = FIRST_REQUEST_ID};
    pthread_mutex_init(&queue->mutex, NULL);
}

static void unlock(message_queue_t *queue)
{
    atomic_store(&queue->is_busy, queue->own.size || queue->others.size || queue->conversations);
    pthread_mutex_unlock(&queue->mutex);
}

void message_queue_close(message_queue_t *queue)
{
    pthread_mutex_lock(&queue->mutex);
    buffer_free(&queue->own);
    buffer_free(&queue->others);
    unlock(queue);
}

static void append_message(buffer_t *waiting, const int *to, const message_t *message)
{
    bool fits = buffer_room(waiting, sizeof *to + sizeof message->head + message->head.size);
    if (!fits)
        return;
    buffer_append(waiting, to, to ? sizeof *to : 0);
    buffer_append(waiting, &message->head, sizeof message->head);
    buffer_append(waiting, message->payload, message->head.size);
}

void message_queue_forward(message_queue_t *queue, int to, const message_t *message)
{
    pthread_mutex_lock(&queue->mutex);
    if (to == queue->rank)
        append_message(&queue->own, NULL, message);
    else if (queue->others.size < MOST_WAITING_BYTES)
        append_message(&queue->others, &to, message);
    unlock(queue);
}

void message_queue_send(message_queue_t *queue, int to, message_type_t type, uint32_t id,
                        const void *payload, size_t size)
{
    message_queue_forward(queue, to,
                          &(message_t){{type, id, queue->rank, (uint32_t)size}, payload});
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

size_t message_queue_send_out(message_queue_t *queue, send_f send_to_rank)
{
    pthread_mutex_lock(&queue->mutex);
    buffer_t *waiting = &queue->others;
    size_t carried = 0;
    message_t message;
    for (size_t end = sizeof(int); message_next(waiting, &end, &message); end += sizeof(int)) {
        int to;
        memcpy(&to, waiting->data + carried, sizeof to);
        if (!send_to_rank(to, waiting->data + carried + sizeof to, end - carried - sizeof to))
            break;
        carried = end;
    }
    buffer_drop_front(waiting, carried);
    size_t left = waiting->size;
    unlock(queue);
    return left;
}

buffer_t message_queue_take_own(message_queue_t *queue)
{
    pthread_mutex_lock(&queue->mutex);
    buffer_t own = queue->own;
    queue->own = (buffer_t){0};
    unlock(queue);
    return own;
}

void conversation_open(conversation_t *conversation, message_queue_t *queue)
{
    pthread_mutex_lock(&queue->mutex);
    *conversation = (conversation_t){queue, ++queue->last_id, .next = queue->conversations};
    queue->conversations = conversation;
    unlock(queue);
}

void conversation_close(conversation_t *conversation)
{
    message_queue_t *queue = conversation->queue;
    pthread_mutex_lock(&queue->mutex);
    conversation_t **link = &queue->conversations;
    while (*link != conversation)
        link = &(*link)->next;
    *link = conversation->next;
    unlock(queue);
    buffer_free(&conversation->incoming);
    buffer_free(&conversation->reading);
}

void conversation_send(conversation_t *conversation, int to, message_type_t type,
                       const void *payload, size_t size)
{
    message_queue_send(conversation->queue, to, type, conversation->id, payload, size);
    condition_signal(conversation->queue->wake_loop);
}

static bool refill(conversation_t *conversation)
{
    buffer_clear(&conversation->reading);
    pthread_mutex_lock(&conversation->queue->mutex);
    SWAP(conversation->reading, conversation->incoming);
    pthread_mutex_unlock(&conversation->queue->mutex);
    conversation->read = 0;
    return conversation->reading.size;
}

bool conversation_next(conversation_t *conversation, message_t *message)
{
    unsigned seen = condition_count(&conversation->arrived);
    if (conversation->read == conversation->reading.size && !refill(conversation)) {
        condition_wait(&conversation->arrived, seen, MOMENT_S);
        refill(conversation);
    }
    return message_next(&conversation->reading, &conversation->read, message);
}

void message_queue_deliver(message_queue_t *queue, const message_t *reply)
{
    pthread_mutex_lock(&queue->mutex);
    conversation_t *conversation = queue->conversations;
    while (conversation && conversation->id != reply->head.id)
        conversation = conversation->next;
    if (conversation) {
        bool was_empty = !conversation->incoming.size;
        append_message(&conversation->incoming, NULL, reply);
        if (was_empty)
            condition_signal(&conversation->arrived);
    }
    pthread_mutex_unlock(&queue->mutex);
}
