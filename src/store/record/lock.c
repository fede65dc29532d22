#include "store/record/lock.h"

#include "platform/process.h"
#include "store/file_names.h"

#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>

/* The processes of a job that was just killed take a moment to go. */
#define DYING_S 1.5
#define POLL_S 0.02
/* A holder that has not beaten for this long was suspended, and looks before it writes again. */
#define TRUSTED_S (3 * LOCK_HEARTBEAT_S)

struct lock {
    file_t file;
    worker_t heartbeat;
    ino_t directory_inode;
    _Atomic double confirmed; /* by CLOCK_BOOTTIME, which goes on while the host sleeps */
    atomic_bool lost, out_of_reach;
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

/* Where flock works, it reveals a holder that is suspended. On NFS it proves nothing, because the
 * server may keep a dead host's lock for ever. */
static bool is_flocked(const holder_t *holder)
{
    struct statfs system;
    int descriptor = open(holder->path.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    bool flocked = !(fstatfs(descriptor, &system) == 0 && system.f_type == NFS_SUPER_MAGIC)
                   && flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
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
    /* However old it looks, it is watched: either clock may be wrong. */
    double wait_s = MAX(LOCK_SILENT_UNTIL_DEAD_S - MAX(age, 0), 3 * LOCK_HEARTBEAT_S);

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

/* A holder that was only suspended may wake in the middle of a write. That must land in a file
 * which is no longer the trial's. A full disk is no reason to refuse a resume, so failures pass. */
static void shut_out_writers(const char *directory)
{
    static const char *const names[] = {RESULTS_FILE, SUMMARIES_FILE};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        path_t path = path_join(directory, names[i]);
        if (path_exists(path.text) && !path_is_link(path.text))
            file_renew(path.text);
    }
}

static train_status_t clear_others(const char *directory, const char *own_name)
{
    uint64_t job = holder_from_name(directory, own_name).fields[JOB];
    strings_auto_t listing = {0};
    bool any_may_wake = false;
    train_status_t status = directory_list(directory, LOCK_PREFIX, &listing);
    for (size_t i = 0; status == TRAIN_OK && i < listing.count; i++) {
        holder_t holder = holder_from_name(directory, listing.all[i]);
        bool local = is_on_this_host(&holder);
        if (holder.fields[JOB] == job && (!local || is_running(&holder)))
            continue;
        bool was_copied = file_names_other_directory(holder.path.text, directory);
        if (!was_copied && (local ? outlives_local_wait(&holder) : outlives_remote_wait(&holder)))
            return FAIL(TRAIN_ERR_BUSY, "%s is being written by process %" PRIu64 " on %s",
                        directory, holder.fields[PID], holder.host);
        any_may_wake |= !local && !was_copied && path_exists(holder.path.text);
        path_remove(holder.path.text);
    }
    if (any_may_wake)
        shut_out_writers(directory);
    return status;
}

void lock_take_from_own_job(const lock_t *lock)
{
    path_t directory = path_parent(lock->file.path);
    const char *own_name = path_base_name(lock->file.path);
    uint64_t job = holder_from_name(directory.text, own_name).fields[JOB];
    strings_auto_t listing = {0};
    bool any_may_wake = false;
    directory_list(directory.text, LOCK_PREFIX, &listing);
    for (size_t i = 0; i < listing.count; i++) {
        holder_t holder = holder_from_name(directory.text, listing.all[i]);
        if (holder.fields[JOB] == job && !text_equals(listing.all[i], own_name))
            any_may_wake |= unlink(holder.path.text) == 0;
    }
    if (any_may_wake)
        shut_out_writers(directory.text);
}

/* The links that follow_move leaves end in "/.", which tells them from a user's. */
static bool is_forwarding_link(const char *path)
{
    path_t target = {""};
    return readlink(path, target.text, sizeof target.text - 1) > 1
           && text_equals(strrchr(target.text, '/'), "/.");
}

/* Every process of the job knows the directory by its old path, so a link is left there. */
static bool follow_move(lock_t *lock)
{
    file_t moved = lock->file;
    path_t now = {""}, old = path_parent(lock->file.path);
    moved.path = now.text;
    if (readlink(path_format("/proc/self/fd/%d", moved.descriptor).text, now.text,
                 sizeof now.text - 1)
            <= 0
        || file_find_change(&moved) == FILE_DISPLACED
        || !text_equals(path_base_name(now.text), path_base_name(lock->file.path)))
        return false;
    now = path_parent(now.text);
    /* In the way may be the link of an earlier move, or an empty directory that a save has made. */
    if (file_find_change(&lock->file) == FILE_DISPLACED) {
        if (is_forwarding_link(old.text) && !path_exists(old.text))
            unlink(old.text);
        rmdir(old.text);
        directory_create(path_parent(old.text).text, false);
        if (symlink(path_join(now.text, ".").text, old.text) == 0)
            say("%s was moved to %s. The job goes on there, through a link that it removes at its "
                "end",
                old.text, now.text);
    }
    return file_find_change(&lock->file) != FILE_DISPLACED;
}

void lock_confirm(lock_t *lock)
{
    struct stat facts;
    double now = clock_seconds(CLOCK_BOOTTIME);
    path_t directory = path_parent(lock->file.path);
    futimens(lock->file.descriptor, NULL);
    bool is_gone =
        fstat(lock->file.descriptor, &facts) == 0 ? facts.st_nlink == 0 : errno == ESTALE;
    bool is_away =
        !is_gone && file_find_change(&lock->file) == FILE_DISPLACED && !follow_move(lock);
    /* A snapshot's hard link, or NFS, may keep the file alive under another name. */
    if (is_gone
        || (is_away && stat(directory.text, &facts) == 0 && facts.st_ino == lock->directory_inode
            && file_find_change(&lock->file) == FILE_DISPLACED))
        atomic_store(&lock->lost, true);
    atomic_store(&lock->out_of_reach, is_away);
    atomic_store(&lock->confirmed, now);
}

static void *beat(void *data)
{
    lock_t *lock = data;
    do
        lock_confirm(lock);
    while (worker_sleep(&lock->heartbeat, LOCK_HEARTBEAT_S));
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
    train_status_t status = file_open(&lock->file, path_join(directory, name.text).text,
                                      O_RDWR | O_CREAT | O_NOFOLLOW | O_TRUNC);
    if (status == TRAIN_OK) {
        struct stat facts;
        lock->directory_inode = stat(directory, &facts) == 0 ? facts.st_ino : 0;

        flock(lock->file.descriptor, LOCK_EX | LOCK_NB);
        /* By this a copy of the trial knows that the file is not its own. A full disk may refuse
         * it. */
        dprintf(lock->file.descriptor, "%s", directory_identity(directory).text);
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

static void remove_link_if_last(const char *directory)
{
    strings_auto_t holders = {0};
    if (is_forwarding_link(directory)
        && directory_list(directory, LOCK_PREFIX, &holders) == TRAIN_OK && !holders.count)
        unlink(directory);
}

void lock_release(lock_t *lock)
{
    if (!lock)
        return;
    worker_stop(&lock->heartbeat, INFINITY);
    if (file_is_open(&lock->file)) {
        lock_confirm(lock);
        /* Closed first, or NFS would leave a stand-in for it. */
        path_t path = path_format("%s", lock->file.path);
        file_close(&lock->file, TRAIN_ERR_IO);
        unlink(path.text);
        remove_link_if_last(path_parent(path.text).text);
    }
    free(lock);
}

bool lock_was_lost(lock_t *lock)
{
    if (clock_seconds(CLOCK_BOOTTIME) - atomic_load(&lock->confirmed) > TRUSTED_S)
        lock_confirm(lock);
    return atomic_load(&lock->lost) || atomic_load(&lock->out_of_reach);
}

bool lock_is_held(const char *directory)
{
    strings_auto_t listing = {0};
    bool held = false;
    directory_list(directory, LOCK_PREFIX, &listing);
    for (size_t i = 0; !held && i < listing.count; i++) {
        holder_t holder = holder_from_name(directory, listing.all[i]);
        if (file_names_other_directory(holder.path.text, directory))
            continue;
        held = is_on_this_host(&holder)
                   ? is_running(&holder)
                   : clock_unix() - path_modified(holder.path.text) < LOCK_SILENT_UNTIL_DEAD_S
                         || is_flocked(&holder);
    }
    return held;
}
