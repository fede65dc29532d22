/* A request that is being handled, on a thread of its own. */
#pragma once

#include "remote/server/request_handlers.h"

enum {
    MOST_REQUESTS = 8,
    REQUEST_MAX_BYTES = 64 << 10
};

/* What the requests of one job share. */
typedef struct request_pool {
    job_facts_t *job;
    int wake; /* an eventfd, written to when one is done */
    atomic_int open_requests;
} request_pool_t;

typedef struct request {
    request_pool_t *pool;
    handler_f handle;
    json_t *question;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_cancelled;

    atomic_bool is_done; /* the rest is set */
    saved_error_t outcome;
    json_t *answer;
} request_t;

/* Takes `request`. If too many from outside are open, it is done at once. NULL if memory ran out.
 */
request_t *request_open(request_pool_t *pool, handler_f handle, json_t *question);
/* Waits until it is done. */
void request_close(request_t *request);

void request_pool_wake(const request_pool_t *pool);
