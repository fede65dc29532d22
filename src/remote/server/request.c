#include "remote/server/request.h"

#include <sys/eventfd.h>

void request_pool_wake(const request_pool_t *pool)
{
    eventfd_write(pool->wake, 1);
}

static void finish(request_t *request, train_status_t status)
{
    request->outcome = error_save(status);
    atomic_store(&request->is_done, true);
    request_pool_wake(request->pool);
}

static void *work(void *data)
{
    request_t *request = data;
    task_t task = {request->question, &request->is_cancelled};
    finish(request, request->handle(request->pool->job, &task, &request->answer));
    return NULL;
}

request_t *request_open(request_pool_t *pool, handler_f handle, json_t *question)
{
    request_t *request = question ? memory_zeroed(1, sizeof *request) : NULL;
    if (!request) {
        json_decref(question);
        return NULL;
    }
    request->pool = pool;
    request->handle = handle;
    request->question = question;
    bool is_crowded = atomic_fetch_add(&pool->open_requests, 1) >= MOST_REQUESTS;
    train_status_t status =
        is_crowded && handle == handle_request
            ? FAIL(TRAIN_ERR_LIMIT, "the job is busy with %d other requests", MOST_REQUESTS)
            : thread_start(&request->thread, "task", work, request);
    request->has_thread = status == TRAIN_OK;
    if (status != TRAIN_OK)
        finish(request, status);
    return request;
}

void request_close(request_t *request)
{
    if (!request)
        return;
    if (request->has_thread)
        pthread_join(request->thread, NULL);
    atomic_fetch_sub(&request->pool->open_requests, 1);
    json_decref(request->question);
    json_decref(request->answer);
    free(request);
}
