#include "rank/shared_status.h"

#include <sys/mman.h>

static shared_status_t *map(int descriptor)
{
    void *page =
        mmap(NULL, sizeof(shared_status_t), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    /* cppcheck-suppress memleak ; a failed map is nothing to free */
    return page == MAP_FAILED ? NULL : page;
}

train_status_t shared_status_create(bool supervised, shared_status_t **out)
{
    /* It has no name to leave behind, and the path through /proc survives a script that closes
     * descriptors on its way to the program. */
    int descriptor = memfd_create("libtrain-status", MFD_CLOEXEC);
    shared_status_t *shared;
    if (descriptor < 0 || ftruncate(descriptor, sizeof *shared) != 0 || !(shared = map(descriptor)))
        return FAIL(TRAIN_ERR_MEMORY, "cannot share memory with the program: %s", strerror(errno));
    setenv(SHARED_STATUS_VARIABLE, path_format("/proc/%d/fd/%d", (int)getpid(), descriptor).text,
           true);
    shared->version = SHARED_STATUS_VERSION;
    shared->size = sizeof *shared;
    shared->wrapper = getpid();
    shared->supervised = supervised;
    atomic_store(&shared->step, -1);
    *out = shared;
    return TRAIN_OK;
}

static shared_status_t *map_wrappers(void)
{
    const char *address = getenv(SHARED_STATUS_VARIABLE);
    int descriptor = address ? open(address, O_RDWR | O_CLOEXEC) : -1;
    if (descriptor < 0)
        return NULL;
    uint32_t head[2];
    bool is_ours = pread(descriptor, head, sizeof head, 0) == sizeof head
                   && head[0] == SHARED_STATUS_VERSION && head[1] == sizeof(shared_status_t);
    if (!is_ours)
        say(SHARED_STATUS_MISMATCH "; its reports will lack detail");
    shared_status_t *shared = is_ours ? map(descriptor) : NULL;
    close(descriptor);
    return shared;
}

shared_status_t *shared_status_attach(void)
{
    static shared_status_t own;
    shared_status_t *shared = map_wrappers();
    /* It belongs to the first process that asks, not to programs which that one starts. */
    int nobody = 0;
    if (shared && atomic_compare_exchange_strong(&shared->pid, &nobody, getpid())) {
        secrets_share(&shared->secrets);
        return shared;
    }
    if (shared)
        munmap(shared, sizeof *shared);
    atomic_store(&own.step, -1);
    return &own;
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

void shared_status_fail(shared_status_t *shared, const char *message)
{
    static atomic_bool taken;
    if (atomic_exchange(&taken, true))
        return;
    text_printable(shared->failure, sizeof shared->failure, message, strlen(message));
    atomic_store(&shared->has_failed, true);
}

path_t shared_status_failure(const shared_status_t *shared)
{
    if (!atomic_load(&shared->has_failed))
        return (path_t){""};
    return *shared->failure ? path_format("%.*s", (int)sizeof shared->failure, shared->failure)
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
