#include "store/record/lock.h"

#include "platform/process.h"
#include "store/file_names.h"

#include <sys/file.h>

/* The processes of a job that was just killed take a moment to go. */
#define DYING_S 1.5
#define POLL_S 0.02

struct lock {
    file_t file;
    worker_t heartbeat;
    atomic_bool lost;
};

/* The fields of a lock file's name, in order, each in hex. The host's name follows. */
enum {
    JOB,
    PROCESS_SPACE,
    PID,
    START_TICKS,
    FIELD_COUNT
};

typedef struct holder {
    path_t path;
    uint64_t fields[FIELD_COUNT];
    const char *host;
} holder_t;

static holder_t holder_from_name(const char *directory, const char *name)
{
    holder_t holder = {.path = path_join(directory, name), .host = name + strlen(LOCK_PREFIX)};
    for (int i = 0; i < FIELD_COUNT; i++) {
        char *end;
        holder.fields[i] = strtoull(holder.host, &end, 16);
        holder.host = end + (*end == '-');
    }
    return holder;
}

static bool is_on_this_host(const holder_t *holder)
{
    return holder->fields[PROCESS_SPACE] == process_space_id();
}

static bool is_running(const holder_t *holder)
{
    pid_t pid = (pid_t)holder->fields[PID];
    process_facts_t facts;
    if (!process_read(pid, &facts))
        return pid > 0 && kill(pid, 0) != 0 && errno == EPERM; /* another user's may be hidden */
    return facts.start_ticks == holder->fields[START_TICKS] && facts.state != 'Z';
}

/* Where flock works, it reveals a holder that is suspended. */
static bool is_flocked(const holder_t *holder)
{
    int descriptor = open(holder->path.text, O_RDONLY | O_CLOEXEC);
    bool flocked =
        descriptor >= 0 && flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (descriptor >= 0)
        close(descriptor);
    return flocked;
}

static bool outlives_local_wait(const holder_t *holder)
{
    double deadline = clock_now() + DYING_S;
    while (is_running(holder) && path_exists(holder->path.text)) {
        if (clock_now() > deadline)
            return true;
        clock_sleep(POLL_S);
    }
    return false;
}

static bool outlives_remote_wait(const holder_t *holder)
{
    double first = path_modified(holder->path.text), age = clock_unix() - first;
    double wait_s = MAX(LOCK_SILENT_UNTIL_DEAD_S - MAX(age, 0), 3 * LOCK_HEARTBEAT_S);
    if (age > LOCK_CLOCK_DOUBT_S)
        return is_flocked(holder);
    say("checking, for up to %.0f s, whether the job on %s still writes this trial", wait_s,
        holder->host);
    for (double deadline = clock_now() + wait_s; clock_now() < deadline;) {
        clock_sleep(LOCK_HEARTBEAT_S / 4);
        double latest = path_modified(holder->path.text);
        if (latest != first)
            return latest != 0;
    }
    return is_flocked(holder);
}

static train_status_t clear_others(const char *directory, const char *own_name)
{
    uint64_t job = holder_from_name(directory, own_name).fields[JOB];
    strings_auto_t listing = {0};
    train_status_t status = directory_list(directory, LOCK_PREFIX, &listing);
    for (size_t i = 0; status == TRAIN_OK && i < listing.count; i++) {
        holder_t holder = holder_from_name(directory, listing.all[i]);
        bool local = is_on_this_host(&holder);
        if (holder.fields[JOB] == job && (!local || is_running(&holder)))
            continue;
        if (local ? outlives_local_wait(&holder) : outlives_remote_wait(&holder))
            status = FAIL(TRAIN_ERR_BUSY, "%s is being written by process %" PRIu64 " on %s",
                          directory, holder.fields[PID], holder.host);
        else
            path_remove(holder.path.text);
    }
    return status;
}

static void *beat(void *data)
{
    lock_t *lock = data;
    do {
        struct stat facts;
        futimens(lock->file.descriptor, NULL);
        if (fstat(lock->file.descriptor, &facts) == 0 ? facts.st_nlink == 0 : errno == ESTALE)
            atomic_store(&lock->lost, true);
    } while (worker_sleep(&lock->heartbeat, LOCK_HEARTBEAT_S));
    return NULL;
}

train_status_t lock_acquire(const char *directory, const char *job, lock_t **out)
{
    process_facts_t self = {0};
    char host[64];
    process_read(getpid(), &self);
    text_file_name(host, sizeof host, host_name().text);
    path_t name = path_format(LOCK_PREFIX "%s-%" PRIx32 "-%x-%" PRIx64 "-%s", job,
                              process_space_id(), (unsigned)getpid(), self.start_ticks, host);
    lock_t *lock = memory_zeroed(1, sizeof *lock);
    if (!lock)
        return FAIL_MEMORY();

    /* Ours first, then a look at the others: of two that start together, at most one gets in. */
    train_status_t status =
        file_open(&lock->file, path_join(directory, name.text).text, O_RDWR | O_CREAT);
    if (status == TRAIN_OK) {
        flock(lock->file.descriptor, LOCK_EX | LOCK_NB);
        status = worker_start(&lock->heartbeat, "lock", beat, lock);
    }
    if (status == TRAIN_OK)
        status = clear_others(directory, name.text);
    if (status == TRAIN_OK)
        *out = lock;
    else
        lock_release(lock);
    return status;
}

void lock_release(lock_t *lock)
{
    if (!lock)
        return;
    worker_stop(&lock->heartbeat, INFINITY);
    if (file_is_open(&lock->file)) {
        /* Closed first, or NFS would leave a stand-in for it. */
        path_t path = path_format("%s", lock->file.path);
        file_close(&lock->file, TRAIN_ERR_IO);
        unlink(path.text);
    }
    free(lock);
}

bool lock_was_lost(lock_t *lock)
{
    return atomic_load(&lock->lost);
}

bool lock_is_held(const char *directory)
{
    strings_auto_t listing = {0};
    bool held = false;
    directory_list(directory, LOCK_PREFIX, &listing);
    for (size_t i = 0; !held && i < listing.count; i++) {
        holder_t holder = holder_from_name(directory, listing.all[i]);
        held = is_on_this_host(&holder)
                   ? is_running(&holder)
                   : clock_unix() - path_modified(holder.path.text) < LOCK_SILENT_UNTIL_DEAD_S
                         || is_flocked(&holder);
    }
    return held;
}
