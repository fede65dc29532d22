/* A request that is being handled, on a thread of its own. */
#pragma once

#include "remote/server/request_handlers.h"

#include <jansson.h>

enum {
    MOST_TICKETS = 8,
    REQUEST_MAX_BYTES = 64 << 10
};

/* What the tickets of one job share. */
typedef struct counter {
    office_t *office;
    int wake; /* an eventfd, written to when one is done */
    atomic_int open_tickets;
} counter_t;

typedef struct ticket {
    counter_t *counter;
    handler_f handle;
    json_t *request;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_cancelled;

    atomic_bool is_done; /* the rest is set */
    train_status_t status;
    char error[ERROR_TEXT_SIZE];
    json_t *answer;
} ticket_t;

/* Takes `request`. If too many from outside are open, it is done at once. NULL if memory ran out.
 */
ticket_t *ticket_open(counter_t *counter, handler_f handle, json_t *request);
/* Waits until it is done. */
void ticket_close(ticket_t *ticket);

void counter_wake(const counter_t *counter);
