#include "store/record/lock.h"

#include "store/file_names.h"
#include "store/record/lock_holder.h"
#include "store/record/moved_directory.h"
#include "store/record/sweep_member.h"

#include <sys/file.h>

/* A holder that has not beaten for this long was suspended, and looks before it writes again. */
#define TRUSTED_S (3 * LOCK_HEARTBEAT_S)

typedef enum standing {
    HELD,
    OUT_OF_REACH,
    /* These two are for good. */
    REMOVED,
    TAKEN_OVER,
} standing_t;

struct lock {
    file_t file;
    char job[16];
    size_t identity_size; /* of the file's first line. The time of the latest beat follows */
    worker_t heartbeat;
    pthread_mutex_t confirming;
    _Atomic double confirmed; /* by CLOCK_BOOTTIME, which goes on while the host sleeps */
    _Atomic standing_t standing;
};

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
    uint64_t job = holder_from_name(directory, own_name).job;
    strings_auto_t listing = {0};
    bool any_may_wake = false;
    train_status_t status = directory_list(directory, LOCK_PREFIX, &listing);
    for (size_t i = 0; status == TRAIN_OK && i < listing.count; i++) {
        holder_t holder = holder_from_name(directory, listing.all[i]);
        if (holder.job == job && (!holder.is_local || holder_is_running(&holder)))
            continue;
        bool was_copied = file_names_other_directory(holder.path.text, directory);
        if (!was_copied && holder_outlives_wait(&holder))
            return FAIL(TRAIN_ERR_BUSY, "%s is being written by process %d on %s", directory,
                        holder.pid, holder.host);
        any_may_wake |= !holder.is_local && !was_copied && path_exists(holder.path.text);
        path_remove(holder.path.text);
    }
    if (any_may_wake)
        shut_out_writers(directory);
    return status;
}

static path_t ousted_path(const char *path)
{
    return path_format("%s/" OUSTED_PREFIX "%s", path_parent(path).text, path_base_name(path));
}

bool lock_is_held_by(const char *directory, const char *job)
{
    strings_auto_t listing = {0};
    return directory_list(directory, path_format(LOCK_PREFIX "%s-", job).text, &listing) == TRAIN_OK
           && listing.count;
}

void lock_take_from_own_job(const lock_t *lock)
{
    path_t directory = path_parent(lock->file.path);
    const char *own_name = path_base_name(lock->file.path);
    uint64_t job = holder_from_name(directory.text, own_name).job;
    strings_auto_t listing = {0};
    bool any_may_wake = false;
    directory_list(directory.text, LOCK_PREFIX, &listing);
    for (size_t i = 0; i < listing.count; i++) {
        holder_t holder = holder_from_name(directory.text, listing.all[i]);
        if (holder.job != job || text_equals(listing.all[i], own_name))
            continue;
        bool is_dead = holder.is_local && !holder_is_running(&holder);
        any_may_wake |=
            (!is_dead && rename(holder.path.text, ousted_path(holder.path.text).text) == 0)
            || unlink(holder.path.text) == 0;
    }
    if (any_may_wake)
        shut_out_writers(directory.text);
}

/* Some FUSE file systems show a file to other hosts only once it has been synced or closed. By its
 * contents a copy of the trial knows that the file is not its own; a full disk may refuse those. */
static train_status_t make_file(const char *path, file_t *file, size_t *identity_size)
{
    path_t identity = directory_identity(path_parent(path).text);
    *identity_size = strlen(identity.text);
    TRY(file_open(file, path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_TRUNC));
    dprintf(file->descriptor, "%s", identity.text);
    fdatasync(file->descriptor);
    file_close(file, TRAIN_ERR_IO);
    return file_open(file, path, O_RDWR | O_NOFOLLOW);
}

/* For a file that has gone, or gone stale. The record tells whether anyone has had the trial since.
 */
static standing_t take_again(lock_t *lock, bool is_gone)
{
    const char *path = lock->file.path;
    path_t directory = path_parent(path);
    record_auto_t record = {0};
    if (!path_is_sweep(directory.text)) {
        if (!path_exists(path_join(directory.text, TRIAL_FILE).text))
            return is_gone && errno == ENOENT ? REMOVED : OUT_OF_REACH;
        if (record_load(directory.text, &record) != TRAIN_OK)
            return OUT_OF_REACH;
        if (!text_equals(record.lock_id, lock->job) || path_exists(ousted_path(path).text))
            return TAKEN_OVER;
    }
    /* Another that is there now may only be looking. If it stays, the record will soon say so. */
    file_t file;
    if (holder_any_alive(directory.text, lock->job)
        || make_file(path, &file, &lock->identity_size) != TRAIN_OK)
        return OUT_OF_REACH;
    bool is_ours = !holder_any_alive(directory.text, lock->job)
                   && dup3(file.descriptor, lock->file.descriptor, O_CLOEXEC) >= 0;
    file_close(&file, TRAIN_ERR_IO);
    if (!is_ours) {
        unlink(path);
        return OUT_OF_REACH;
    }
    flock(lock->file.descriptor, LOCK_EX | LOCK_NB);
    return HELD;
}

static standing_t look(lock_t *lock, bool may_take_again)
{
    struct stat facts;
    futimens(lock->file.descriptor, NULL);
    bool is_gone =
        fstat(lock->file.descriptor, &facts) == 0 ? facts.st_nlink == 0 : errno == ESTALE;
    if (!is_gone && (file_find_change(&lock->file) != FILE_DISPLACED || move_follow(&lock->file)))
        return HELD;
    return may_take_again ? take_again(lock, is_gone) : OUT_OF_REACH;
}

/* After a terminator, where a reader of the first line stops. Closing a copy of the descriptor
 * sends it to a server. */
static void write_beat(const lock_t *lock)
{
    char text[32] = "";
    int length = snprintf(text + 1, sizeof text - 1, "%.0f\n", clock_unix());
    if (pwrite(lock->file.descriptor, text, (size_t)length + 1, (off_t)lock->identity_size) > 0)
        close(fcntl(lock->file.descriptor, F_DUPFD_CLOEXEC, 0));
}

static void confirm(lock_t *lock, bool beats)
{
    pthread_mutex_lock(&lock->confirming);
    double now = clock_seconds(CLOCK_BOOTTIME);
    if (!lock_is_lost_for_good(lock))
        atomic_store(&lock->standing, look(lock, true));
    atomic_store(&lock->confirmed, now);
    if (beats && atomic_load(&lock->standing) == HELD)
        write_beat(lock);
    pthread_mutex_unlock(&lock->confirming);
}

void lock_confirm(lock_t *lock)
{
    confirm(lock, false);
}

static void *beat(void *data)
{
    lock_t *lock = data;
    do
        confirm(lock, true);
    while (worker_sleep(&lock->heartbeat, LOCK_HEARTBEAT_S));
    return NULL;
}

train_status_t lock_acquire(const char *directory, const char *job, lock_t **out)
{
    path_t name = holder_own_name(job);
    lock_t *lock = memory_zeroed(1, sizeof *lock);
    if (!lock)
        return FAIL_MEMORY();
    snprintf(lock->job, sizeof lock->job, "%s", job);
    pthread_mutex_init(&lock->confirming, NULL);

    /* Ours first, then a look at the others: of two that start together, at most one gets in. */
    train_status_t status =
        make_file(path_join(directory, name.text).text, &lock->file, &lock->identity_size);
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
        look(lock, false);
        /* Closed first, or NFS would leave a stand-in for it. */
        path_t path = path_format("%s", lock->file.path);
        file_close(&lock->file, TRAIN_ERR_IO);
        unlink(path.text);
        unlink(ousted_path(path.text).text);
        move_forget_if_last(path_parent(path.text).text);
    }
    free(lock);
}

bool lock_was_lost(lock_t *lock)
{
    if (clock_seconds(CLOCK_BOOTTIME) - atomic_load(&lock->confirmed) > TRUSTED_S
        || atomic_load(&lock->standing) == OUT_OF_REACH)
        lock_confirm(lock);
    return atomic_load(&lock->standing) != HELD;
}

bool lock_is_lost_for_good(const lock_t *lock)
{
    return atomic_load(&lock->standing) >= REMOVED;
}

const char *lock_describe_loss(const lock_t *lock)
{
    standing_t standing = atomic_load(&lock->standing);
    return standing == REMOVED      ? "was removed"
           : standing == TAKEN_OVER ? "was taken over by another job"
                                    : "cannot be reached, and may have been unmounted";
}

const char *lock_job(const lock_t *lock)
{
    return lock->job;
}

bool lock_is_held(const char *directory)
{
    return holder_any_alive(directory, NULL);
}
