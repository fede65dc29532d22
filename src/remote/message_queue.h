/* Messages on their way out of a rank, and on rank 0 the replies that requests are waiting for. The
 * pump carries them. For any thread. */
#pragma once

#include "base/thread.h"
#include "remote/messages.h"

typedef struct conversation {
    struct post *post;
    uint32_t id;
    bell_t arrived;
    buffer_t incoming; /* under the post's mutex */
    buffer_t reading;
    size_t read;
    struct conversation *next;
} conversation_t;

typedef struct post {
    int rank;
    bell_t *wake_pump;
    atomic_bool is_busy; /* it holds a message, or has a conversation */
    pthread_mutex_t mutex;
    buffer_t own, others; /* by destination, so that a wait for MPI holds up only the second */
    conversation_t *conversations;
    uint32_t last_id;
} post_t;

void post_open(post_t *post, int rank, bell_t *wake_pump);
void post_close(post_t *post);

/* Drops the message if memory is short, or too many are waiting; so every wait has a deadline. */
void post_forward(post_t *post, int to, const message_t *message);
void post_send(post_t *post, int to, message_type_t type, uint32_t id, const void *payload,
               size_t size);

/* Offers those for other ranks to `carry`, in order, until it declines one. Returns the bytes left.
 */
typedef bool (*carry_f)(int to, const void *bytes, size_t size);
size_t post_carry(post_t *post, carry_f carry);
/* Hands over, as whole messages, those that this rank has sent to itself. */
buffer_t post_take_own(post_t *post);
/* Reads the message at *offset, and moves past it. */
bool message_next(const buffer_t *messages, size_t *offset, message_t *message);

/* On rank 0. */
void conversation_open(conversation_t *conversation, post_t *post);
void conversation_close(conversation_t *conversation);
void conversation_send(conversation_t *conversation, int to, message_type_t type,
                       const void *payload, size_t size);
/* Waits a moment at most. The message is valid until the next call. */
bool conversation_next(conversation_t *conversation, message_t *message);
/* A reply that nobody waits for any more is dropped. */
void post_deliver(post_t *post, const message_t *reply);
