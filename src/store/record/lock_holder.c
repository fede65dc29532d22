#include "store/record/lock_holder.h"

#include "platform/process.h"
#include "store/file_names.h"

#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>

/* The processes of a job that was just killed take a moment to go. */
#define DYING_S 1.5
#define POLL_S 0.02

path_t holder_own_name(const char *job)
{
    process_facts_t self = {0};
    char host[64];
    process_read(getpid(), &self);
    text_file_name(host, sizeof host, host_name().text);
    return path_format(LOCK_PREFIX "%s-%" PRIx32 "-%x-%" PRIx64 "-%s", job, process_space_id(),
                       (unsigned)getpid(), self.start_ticks, host);
}

static uint64_t take_field(const char **rest)
{
    char *end;
    uint64_t field = strtoull(*rest, &end, 16);
    *rest = end + (*end == '-');
    return field;
}

holder_t holder_from_name(const char *directory, const char *name)
{
    holder_t holder = {.path = path_join(directory, name), .host = name + strlen(LOCK_PREFIX)};
    holder.job = take_field(&holder.host);
    holder.is_local = take_field(&holder.host) == process_space_id();
    holder.pid = (int)take_field(&holder.host);
    holder.start_ticks = take_field(&holder.host);
    return holder;
}

bool holder_is_running(const holder_t *holder)
{
    pid_t pid = holder->pid;
    process_facts_t facts;
    if (!process_read(pid, &facts))
        return pid > 0 && kill(pid, 0) != 0 && errno == EPERM; /* another user's may be hidden */
    return facts.start_ticks == holder->start_ticks && facts.state != 'Z';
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

/* By the file server's clock or by the holder's own, since either may be wrong. */
static double seconds_since_beat(const holder_t *holder)
{
    char text[PATH_MAX + 64] = "";
    int descriptor = open(holder->path.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = descriptor < 0 ? 0 : read(descriptor, text, sizeof text - 1);
    if (descriptor >= 0)
        close(descriptor);
    int64_t written = 0;
    if ((ssize_t)strlen(text) < size)
        number_parse_int(text + strlen(text) + 1, text + size, &written);
    double now = clock_unix();
    return fmin(fabs(now - path_modified(holder->path.text)), fabs(now - (double)written));
}

static bool seems_alive(const holder_t *holder, const char *directory)
{
    if (file_names_other_directory(holder->path.text, directory))
        return false;
    return holder->is_local
               ? holder_is_running(holder)
               : seconds_since_beat(holder) < LOCK_SILENT_UNTIL_DEAD_S || is_flocked(holder);
}

bool holder_any_alive(const char *directory, const char *but_job)
{
    strings_auto_t listing = {0};
    directory_list(directory, LOCK_PREFIX, &listing);
    for (size_t i = 0; i < listing.count; i++) {
        holder_t holder = holder_from_name(directory, listing.all[i]);
        if (!(but_job && text_starts_with(listing.all[i] + strlen(LOCK_PREFIX), but_job))
            && seems_alive(&holder, directory))
            return true;
    }
    return false;
}

static bool outlives_local_wait(const holder_t *holder)
{
    double deadline = clock_now() + DYING_S;
    while (holder_is_running(holder) && path_exists(holder->path.text)) {
        if (clock_now() > deadline)
            return true;
        clock_sleep(POLL_S);
    }
    return false;
}

static bool outlives_remote_wait(const holder_t *holder)
{
    double first = path_modified(holder->path.text);
    /* However old it looks, it is watched: our own clock may be the wrong one. */
    double wait_s =
        MAX(LOCK_SILENT_UNTIL_DEAD_S - seconds_since_beat(holder), 3 * LOCK_HEARTBEAT_S);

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

bool holder_outlives_wait(const holder_t *holder)
{
    return holder->is_local ? outlives_local_wait(holder) : outlives_remote_wait(holder);
}
