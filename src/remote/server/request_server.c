#include "remote/server/request_server.h"

#include "profiler/summary.h"
#include "remote/server/grpc_server.h"
#include "remote/server/request_files.h"

#include <sys/eventfd.h>

struct request_server {
    request_pool_t pool;
    request_files_t files;
    grpc_server_t *server;
    pthread_t thread;
    _Atomic int64_t last_planned_step; /* -1 for no plan, or once it has been seen to */
    request_t *planned;
    atomic_bool has_wound_up;
};

static void say_summary(const json_t *summary)
{
    buffer_auto_t text = {0};
    summary_describe(summary, &text);
    for (const char *line = buffer_text(&text); *line && !text.failed;
         line += strcspn(line, "\n") + 1)
        say("%.*s", (int)strcspn(line, "\n"), line);
}

static void follow_plan(request_server_t *server, bool is_closing)
{
    int64_t last_step = atomic_load(&server->last_planned_step);
    const shared_status_t *shared = server->pool.job->responder->status.shared;
    if (last_step >= 0 && (is_closing || atomic_load(&shared->step) > last_step)) {
        atomic_store(&server->last_planned_step, -1);
        server->planned = request_server_collect(
            server, json_pack("{si sI}", "owner", OWNER_PLAN, "last_step", (json_int_t)last_step));
        if (!server->planned)
            say("--profile-steps gave no trace: out of memory");
    }
    if (!server->planned || !atomic_load(&server->planned->is_done))
        return;
    if (server->planned->outcome.status == TRAIN_OK)
        say_summary(server->planned->answer);
    else
        say("--profile-steps gave no trace: %s", server->planned->outcome.text);
    request_close(server->planned);
    server->planned = NULL;
}

static void *serve(void *data)
{
    request_server_t *server = data;
    double next_look = 0;
    request_files_open(&server->files);
    for (bool woken = true;;) {
        bool is_closing = atomic_load(&server->pool.job->is_closing);
        /* Traffic on the port must not turn into traffic on the file system. */
        bool is_due = clock_now() >= next_look;
        if (is_due)
            next_look = clock_now() + REQUEST_LOOK_EVERY_S;
        if (is_due || woken)
            request_files_serve(&server->files, is_due && !is_closing);
        follow_plan(server, is_closing);
        if (is_closing && !server->planned && !server->files.open_count
            && grpc_server_is_idle(server->server))
            break;
        grpc_server_wait(server->server, server->pool.wake, next_look - clock_now());
        eventfd_t count;
        woken = eventfd_read(server->pool.wake, &count) == 0;
        grpc_server_serve(server->server);
    }
    request_files_close(&server->files);
    atomic_store(&server->has_wound_up, true);
    return NULL;
}

static void destroy(request_server_t *server)
{
    grpc_server_destroy(server->server);
    if (server->pool.wake >= 0)
        close(server->pool.wake);
    free(server);
}

train_status_t request_server_open(job_facts_t *job, const char *listen, request_server_t **out)
{
    request_server_t *server = memory_zeroed(1, sizeof *server);
    if (!server)
        return FAIL_MEMORY();
    server->pool.job = job;
    server->pool.wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    server->files.pool = &server->pool;
    atomic_store(&server->last_planned_step, -1);
    if (listen && grpc_server_create(&server->pool, listen, &server->server) != TRAIN_OK)
        say("--listen %s: %s. Training goes on, and trainctl still reaches it", listen,
            train_last_error());
    train_status_t status = server->pool.wake < 0
                                ? FAIL(TRAIN_ERR_IO, "cannot make an eventfd: %s", strerror(errno))
                                : thread_start(&server->thread, "server", serve, server);
    if (status == TRAIN_OK)
        *out = server;
    else
        destroy(server);
    return status;
}

const char *request_server_address(const request_server_t *server)
{
    return grpc_server_address(server->server);
}

void request_server_plan(request_server_t *server, int64_t last_step)
{
    atomic_store(&server->last_planned_step, last_step);
}

request_t *request_server_collect(request_server_t *server, json_t *request)
{
    return request_open(&server->pool, handle_collect, request);
}

bool request_server_wind_up(request_server_t *server)
{
    if (!atomic_exchange(&server->pool.job->is_closing, true))
        request_pool_wake(&server->pool);
    return atomic_load(&server->has_wound_up);
}

void request_server_close(request_server_t *server)
{
    request_server_wind_up(server);
    pthread_join(server->thread, NULL);
    destroy(server);
}
