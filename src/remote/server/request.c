#include "remote/server/request.h"

#include <stdio.h>
#include <sys/eventfd.h>

void counter_wake(const counter_t *counter)
{
    eventfd_write(counter->wake, 1);
}

static void finish(ticket_t *ticket, train_status_t status)
{
    ticket->status = status;
    if (status != TRAIN_OK)
        snprintf(ticket->error, sizeof ticket->error, "%s", train_last_error());
    atomic_store(&ticket->is_done, true);
    counter_wake(ticket->counter);
}

static void *work(void *data)
{
    ticket_t *ticket = data;
    task_t task = {ticket->request, &ticket->is_cancelled};
    finish(ticket, ticket->handle(ticket->counter->office, &task, &ticket->answer));
    return NULL;
}

ticket_t *ticket_open(counter_t *counter, handler_f handle, json_t *request)
{
    ticket_t *ticket = request ? memory_zeroed(1, sizeof *ticket) : NULL;
    if (!ticket) {
        json_decref(request);
        return NULL;
    }
    ticket->counter = counter;
    ticket->handle = handle;
    ticket->request = request;
    bool is_crowded = atomic_fetch_add(&counter->open_tickets, 1) >= MOST_TICKETS;
    train_status_t status =
        is_crowded && handle == handle_request
            ? FAIL(TRAIN_ERR_LIMIT, "the job is busy with %d other requests", MOST_TICKETS)
            : thread_start(&ticket->thread, "task", work, ticket);
    ticket->has_thread = status == TRAIN_OK;
    if (status != TRAIN_OK)
        finish(ticket, status);
    return ticket;
}

void ticket_close(ticket_t *ticket)
{
    if (!ticket)
        return;
    if (ticket->has_thread)
        pthread_join(ticket->thread, NULL);
    atomic_fetch_sub(&ticket->counter->open_tickets, 1);
    json_decref(ticket->request);
    json_decref(ticket->answer);
    free(ticket);
}
