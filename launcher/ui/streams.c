#include "ui/streams.h"

#include "process/spawn.h"
#include "ui/backlog.h"

/* In a hurry: how long a reader may take nothing, and how long it has in all. */
#define STALLED_AFTER_S 1.0
#define HURRIED_WAIT_S 5.0
#define SETTLE_S 0.2
#define LOOK_EVERY_S 0.002

enum {
    BACKED_UP_BYTES = 16 << 10
};

typedef struct stream {
    int descriptor;
    bool is_open, has_thread;
    condition_t added;
    _Atomic uint64_t unwritten, written;
    uint64_t left_out;
    backlog_t backlog;
} stream_t;

/* For all of both. Nobody writes to a reader while holding it, unless that is a file. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static stream_t streams[2] = {{.descriptor = STDOUT_FILENO}, {.descriptor = STDERR_FILENO}};
static bool is_hurried;

bool streams_are_one(void)
{
    static atomic_int are_one = -1;
    struct stat out, error;
    if (are_one < 0)
        are_one = fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0
                  && out.st_dev == error.st_dev && out.st_ino == error.st_ino;
    return are_one;
}

static stream_t *stream_for(int descriptor)
{
    return &streams[descriptor == STDERR_FILENO || streams_are_one()];
}

static void *write_backlog(void *data)
{
    stream_t *stream = data;
    for (;;) {
        /* A pipe takes this much whole, so other writers to it cannot cut into a line. */
        char block[PIPE_BUF];
        unsigned seen = condition_count(&stream->added);
        pthread_mutex_lock(&mutex);
        size_t size = backlog_take(&stream->backlog, block, sizeof block);
        atomic_store(&stream->unwritten, backlog_size(&stream->backlog) + size);
        pthread_mutex_unlock(&mutex);
        write_fully(stream->descriptor, block, size);
        atomic_fetch_add(&stream->written, size);
        if (!size)
            condition_wait(&stream->added, seen, 3600);
    }
    return NULL;
}

static void say_through_stream(const char *line, void *unused)
{
    (void)unused;
    path_t whole = path_format("%s\n", line);
    stream_write(STDERR_FILENO, whole.text, strlen(whole.text), true);
}

static void finish(int exit_status, void *unused);

static bool has_reader(int descriptor)
{
    struct stat facts;
    return fstat(descriptor, &facts) == 0
           && (S_ISFIFO(facts.st_mode) || S_ISSOCK(facts.st_mode) || isatty(descriptor));
}

static void open_stream(stream_t *stream)
{
    pthread_t thread;
    stream->is_open = true;
    if (!has_reader(stream->descriptor)
        || thread_start(&thread, "output", write_backlog, stream) != TRAIN_OK)
        return;
    pthread_detach(thread);
    if (!streams[0].has_thread && !streams[1].has_thread) {
        on_exit(finish, NULL);
        train_set_message_handler(say_through_stream, NULL);
    }
    stream->has_thread = true;
}

static bool add(stream_t *stream, int descriptor, const char *text, size_t size, bool urgent)
{
    if (!stream->is_open)
        open_stream(stream);
    if (!stream->has_thread) {
        write_fully(descriptor, text, size);
        return true;
    }
    if (!backlog_add(&stream->backlog, text, size, urgent))
        return false;
    atomic_fetch_add(&stream->unwritten, size);
    condition_signal(&stream->added);
    return true;
}

static void say_left_out(stream_t *stream)
{
    if (!stream->left_out)
        return;
    path_t line = path_format(
        "trainrun: %" PRIu64 " bytes of output were left out, as nobody was reading %s; "
        "the trial's logs have all that the ranks printed\n",
        stream->left_out, stream->descriptor == STDOUT_FILENO ? "stdout" : "it");
    if (add(stream_for(STDERR_FILENO), STDERR_FILENO, line.text, strlen(line.text), true))
        stream->left_out = 0;
}

void stream_write(int descriptor, const char *text, size_t size, bool urgent)
{
    stream_t *stream = stream_for(descriptor);
    if (!size)
        return;
    pthread_mutex_lock(&mutex);
    /* One gap, until the reader has caught up, is easier to follow than many. */
    if (atomic_load(&stream->unwritten) < BACKED_UP_BYTES)
        say_left_out(stream);
    if ((stream->left_out && !urgent) || !add(stream, descriptor, text, size, urgent))
        stream->left_out += size;
    pthread_mutex_unlock(&mutex);
}

bool stream_is_backed_up(int descriptor)
{
    return atomic_load(&stream_for(descriptor)->unwritten) >= BACKED_UP_BYTES;
}

void streams_hurry(void)
{
    is_hurried = true;
}

static void settle(const stream_t *stream)
{
    for (double until = clock_now() + SETTLE_S;
         atomic_load(&stream->unwritten) && clock_now() < until;)
        clock_sleep(LOOK_EVERY_S);
}

void streams_settle(void)
{
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        settle(&streams[i]);
}

/* Sleeps, and returns true if a signal has asked for a stop. */
static bool pause_for_signal(double seconds)
{
    sigset_t blocked;
    struct timespec interval = clock_interval(seconds);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    return signal_asks_for_stop(sigtimedwait(&blocked, NULL, &interval));
}

static void await_readers(void)
{
    stall_watch_t watch = {0};
    double deadline = INFINITY;
    for (double pause_s = LOOK_EVERY_S;
         atomic_load(&streams[0].unwritten) || atomic_load(&streams[1].unwritten);
         pause_s = MIN(1.1 * pause_s, SETTLE_S)) {
        is_hurried |= pause_for_signal(pause_s);
        if (!is_hurried)
            continue;
        deadline = fmin(deadline, clock_now() + HURRIED_WAIT_S);
        uint64_t written = atomic_load(&streams[0].written) + atomic_load(&streams[1].written);
        if (stall_watch_expired(&watch, written, STALLED_AFTER_S) || clock_now() > deadline)
            return;
    }
}

static void finish(int exit_status, void *unused)
{
    (void)unused;
    sigset_t suspension;
    sigemptyset(&suspension);
    sigaddset(&suspension, SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &suspension, NULL);
    is_hurried |= exit_status == EXIT_PREEMPTED || exit_status == EXIT_HUNG;

    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        say_left_out(&streams[i]);
    pthread_mutex_unlock(&mutex);
    await_readers();

    /* A slow reader of stderr should learn of this too, so the line takes the place of the rest. */
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        streams[i].left_out += atomic_load(&streams[i].unwritten);
        backlog_clear(&streams[i].backlog);
    }
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        say_left_out(&streams[i]);
    pthread_mutex_unlock(&mutex);
    settle(&streams[1]);
}
