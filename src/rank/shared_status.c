#include "rank/shared_status.h"

#include <sys/mman.h>

_Static_assert(offsetof(shared_status_t, progress) == 56
                   && offsetof(shared_status_t, stop_reason) == 68
                   && offsetof(shared_status_t, trial_dir) == 102,
               "released programs expect this layout");

static shared_status_t *map(int descriptor)
{
    void *shared =
        mmap(NULL, sizeof(shared_status_t), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    /* cppcheck-suppress memleak ; a failed map is nothing to free */
    return shared == MAP_FAILED ? NULL : shared;
}

train_status_t shared_status_create(bool supervised, shared_status_t **out, path_t *address)
{
    /* It has no name to leave behind, and the path through /proc survives a script that closes
     * descriptors on its way to the program. */
    int descriptor = memfd_create("libtrain-status", MFD_CLOEXEC);
    shared_status_t *shared = NULL;
    if (descriptor < 0 || ftruncate(descriptor, sizeof *shared) != 0 || !(shared = map(descriptor)))
        return FAIL(TRAIN_ERR_MEMORY, "cannot share memory with the program: %s", strerror(errno));
    shared->version = SHARED_STATUS_VERSION;
    shared->wrapper = getpid();
    shared->supervised = supervised;
    atomic_store(&shared->step, -1);
    *address = path_format("/proc/%d/fd/%d", (int)getpid(), descriptor);
    *out = shared;
    return TRAIN_OK;
}

static shared_status_t *attach_shared(const char *address)
{
    int descriptor = open(address, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    bool fits = lseek(descriptor, 0, SEEK_END) == sizeof(shared_status_t);
    shared_status_t *shared = fits ? map(descriptor) : NULL;
    close(descriptor);
    /* It belongs to the first process that asks, not to programs which that one starts. */
    int nobody = 0;
    if (shared && shared->version == SHARED_STATUS_VERSION
        && atomic_compare_exchange_strong(&shared->pid, &nobody, getpid()))
        return shared;
    if (!shared || shared->version != SHARED_STATUS_VERSION)
        say("trainrun and libtrain are of different versions; its reports will lack detail");
    if (shared)
        munmap(shared, sizeof *shared);
    return NULL;
}

shared_status_t *shared_status_attach(void)
{
    static shared_status_t own;
    atomic_store(&own.step, -1);
    const char *address = getenv(SHARED_STATUS_VARIABLE);
    shared_status_t *shared = address ? attach_shared(address) : NULL;
    return shared ? shared : &own;
}

void shared_status_notify(const shared_status_t *shared)
{
    if (shared->wrapper)
        kill(shared->wrapper, SHARED_STATUS_SIGNAL);
}

void shared_status_set_phase(shared_status_t *shared, rank_phase_t phase)
{
    atomic_store(&shared->phase, phase);
    shared_status_note_progress(shared);
    shared_status_notify(shared);
}

static size_t failure_offset(const shared_status_t *shared)
{
    return strnlen(shared->trial_dir.text, PATH_MAX - 1) + 1;
}

void shared_status_fail(shared_status_t *shared, const char *message)
{
    static atomic_bool taken;
    if (atomic_exchange(&taken, true))
        return;
    size_t offset = failure_offset(shared);
    text_printable(shared->trial_dir.text + offset,
                   MIN(sizeof shared->trial_dir.text - offset, (size_t)ERROR_TEXT_SIZE), message,
                   strlen(message));
    atomic_store(&shared->has_failed, true);
}

path_t shared_status_failure(const shared_status_t *shared)
{
    if (!atomic_load(&shared->has_failed))
        return (path_t){""};
    size_t offset = failure_offset(shared);
    const char *message = shared->trial_dir.text + offset;
    int length = (int)strnlen(message, PATH_MAX - offset);
    return length ? path_format("%.*s", length, message)
                  : path_format("the program called train_fail");
}

const char *waiting_call_name(int call)
{
    static const char *const names[] = {
        [CALL_BARRIER] = "train_barrier",
        [CALL_BROADCAST] = "train_broadcast",
        [CALL_ALLREDUCE] = "train_allreduce",
        [CALL_CHECKPOINT] = "train_checkpoint",
        [CALL_POLL] = "train_should_stop",
        [CALL_FINALIZE] = "train_finalize",
        [CALL_EXPORT] = "train_profiler_export",
        [CALL_ALLGATHER] = "train_allgather",
        [CALL_REDUCE_SCATTER] = "train_reduce_scatter",
        [CALL_ALLREDUCE_METRIC] = "train_allreduce_metric",
    };
    return call > 0 && (size_t)call < COUNT_OF(names) ? names[call] : NULL;
}
