/* Messages between neighbours in the merge tree. Nothing here blocks or is collective. For one
 * thread at a time. */
#pragma once

#include "base/base.h"

/* Small enough that MPI sends it at once, with no handshake for two sleepy threads to draw out. */
enum {
    LINK_MESSAGE_BYTES = 3968
};

typedef enum link_tag {
    LINK_STREAM,  /* up: the next bytes of the sender's frames */
    LINK_END,     /* up: its last message */
    LINK_CONTROL, /* down */
    LINK_REQUEST, /* to any rank: a message of remote/messages.h */
    LINK_VOTE,    /* the last: a vote_message_t is added to it */
} link_tag_t;

typedef struct link_message {
    int sender;
    link_tag_t tag;
    size_t size;
    char data[LINK_MESSAGE_BYTES];
} link_message_t;

/* Copies the data. False if too many messages are still on their way. */
bool link_send(int rank, link_tag_t tag, const void *data, size_t size);
/* False if nothing has arrived. */
bool link_receive(link_message_t *message);
/* Has everything that was sent left this rank? */
bool link_is_idle(void);
