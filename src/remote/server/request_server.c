#include "remote/server/request_server.h"

#include "profiler/summary.h"
#include "remote/server/grpc_server.h"
#include "remote/server/request_files.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define LOOK_EVERY_S 0.25

struct desk {
    counter_t counter;
    request_files_t files;
    grpc_server_t *server;
    pthread_t thread;
    _Atomic int64_t last_planned_step; /* -1 for no plan, or once it has been seen to */
    ticket_t *planned;
    atomic_bool has_wound_up;
};

static void say_summary(const json_t *summary)
{
    buffer_t text = {0};
    summary_describe(summary, &text);
    for (const char *line = buffer_text(&text); *line && !text.failed;
         line += strcspn(line, "\n") + 1)
        say("%.*s", (int)strcspn(line, "\n"), line);
    buffer_free(&text);
}

static void follow_plan(desk_t *desk, bool is_closing)
{
    int64_t last_step = atomic_load(&desk->last_planned_step);
    const rank_page_t *page = desk->counter.office->agent->status.page;
    if (last_step >= 0 && (is_closing || atomic_load(&page->step) > last_step)) {
        atomic_store(&desk->last_planned_step, -1);
        desk->planned = desk_collect(
            desk, json_pack("{si sI}", "owner", OWNER_PLAN, "last_step", (json_int_t)last_step));
        if (!desk->planned)
            say("--profile-steps gave no trace: out of memory");
    }
    if (!desk->planned || !atomic_load(&desk->planned->is_done))
        return;
    if (desk->planned->status == TRAIN_OK)
        say_summary(desk->planned->answer);
    else
        say("--profile-steps gave no trace: %s", desk->planned->error);
    ticket_close(desk->planned);
    desk->planned = NULL;
}

static void *serve(void *data)
{
    desk_t *desk = data;
    double next_look = 0;
    request_files_open(&desk->files);
    for (bool woken = true;;) {
        bool is_closing = atomic_load(&desk->counter.office->is_closing);
        /* Traffic on the port must not turn into traffic on the file system. */
        bool is_due = clock_now() >= next_look;
        if (is_due)
            next_look = clock_now() + LOOK_EVERY_S;
        if (is_due || woken)
            request_files_serve(&desk->files, is_due && !is_closing);
        follow_plan(desk, is_closing);
        if (is_closing && !desk->planned && !desk->files.open_count
            && grpc_server_is_idle(desk->server))
            break;
        grpc_server_wait(desk->server, desk->counter.wake, next_look - clock_now());
        eventfd_t count;
        woken = eventfd_read(desk->counter.wake, &count) == 0;
        grpc_server_serve(desk->server);
    }
    request_files_close(&desk->files);
    atomic_store(&desk->has_wound_up, true);
    return NULL;
}

static void destroy(desk_t *desk)
{
    grpc_server_destroy(desk->server);
    if (desk->counter.wake >= 0)
        close(desk->counter.wake);
    free(desk);
}

train_status_t desk_open(office_t *office, const char *listen, desk_t **out)
{
    desk_t *desk = memory_zeroed(1, sizeof *desk);
    if (!desk)
        return FAIL_MEMORY();
    desk->counter.office = office;
    desk->counter.wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    desk->files.counter = &desk->counter;
    atomic_store(&desk->last_planned_step, -1);
    if (listen && grpc_server_create(&desk->counter, listen, &desk->server) != TRAIN_OK)
        say("--listen %s: %s. Training goes on, and trainctl still reaches it", listen,
            train_last_error());
    train_status_t status = desk->counter.wake < 0
                                ? FAIL(TRAIN_ERR_IO, "cannot make an eventfd: %s", strerror(errno))
                                : thread_start(&desk->thread, "desk", serve, desk);
    if (status == TRAIN_OK)
        *out = desk;
    else
        destroy(desk);
    return status;
}

const office_t *desk_office(const desk_t *desk)
{
    return desk->counter.office;
}

const char *desk_address(const desk_t *desk)
{
    return grpc_server_address(desk->server);
}

void desk_plan(desk_t *desk, int64_t last_step)
{
    atomic_store(&desk->last_planned_step, last_step);
}

ticket_t *desk_collect(desk_t *desk, json_t *request)
{
    return ticket_open(&desk->counter, handle_collect, request);
}

bool desk_wind_up(desk_t *desk)
{
    if (!atomic_exchange(&desk->counter.office->is_closing, true))
        counter_wake(&desk->counter);
    return atomic_load(&desk->has_wound_up);
}

void desk_close(desk_t *desk)
{
    desk_wind_up(desk);
    pthread_join(desk->thread, NULL);
    destroy(desk);
}
