/* Messages on their way out of a rank, and on rank 0 the replies that requests are waiting for. The
 * loop carries them. For any thread. */
#pragma once

#include "remote/messages.h"

typedef struct conversation {
    struct message_queue *queue;
    uint32_t id;
    condition_t arrived;
    buffer_t incoming; /* under the queue's mutex */
    buffer_t reading;
    size_t read;
    struct conversation *next;
} conversation_t;

typedef struct message_queue {
    int rank;
    condition_t *wake_loop;
    atomic_bool is_busy; /* it holds a message, or has a conversation */
    pthread_mutex_t mutex;
    buffer_t own, others; /* by destination, so that a wait for MPI holds up only the second */
    conversation_t *conversations;
    uint32_t last_id;
} message_queue_t;

void message_queue_open(message_queue_t *queue, int rank, condition_t *wake_loop);
void message_queue_close(message_queue_t *queue);

/* Drops the message if memory is short, or too many are waiting; so every wait has a deadline. */
void message_queue_forward(message_queue_t *queue, int to, const message_t *message);
void message_queue_send(message_queue_t *queue, int to, message_type_t type, uint32_t id,
                        const void *payload, size_t size);

/* Offers those for other ranks to `send_to_rank`, in order, until it declines one. Returns the
 * bytes left.
 */
typedef bool (*send_f)(int to, const void *bytes, size_t size);
size_t message_queue_send_out(message_queue_t *queue, send_f send_to_rank);
/* Hands over, as whole messages, those that this rank has sent to itself. */
buffer_t message_queue_take_own(message_queue_t *queue);
/* Reads the message at *offset, and moves past it. */
bool message_next(const buffer_t *messages, size_t *offset, message_t *message);

/* On rank 0. */
void conversation_open(conversation_t *conversation, message_queue_t *queue);
void conversation_close(conversation_t *conversation);
void conversation_send(conversation_t *conversation, int to, message_type_t type,
                       const void *payload, size_t size);
/* Waits a moment at most. The message is valid until the next call. */
bool conversation_next(conversation_t *conversation, message_t *message);
/* A reply that nobody waits for any more is dropped. */
void message_queue_deliver(message_queue_t *queue, const message_t *reply);
