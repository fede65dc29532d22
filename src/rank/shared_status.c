#include "rank/shared_status.h"

#include "rank/shared_page.h"

#include <sys/mman.h>

_Static_assert(offsetof(shared_status_t, progress) == 56
                   && offsetof(shared_status_t, stop_reason) == 68
                   && offsetof(shared_status_t, trial_dir) == 102,
               "released programs expect this layout");

train_status_t shared_status_create(bool supervised, shared_status_t **out)
{
    void *page;
    TRY(shared_page_create(SHARED_STATUS_VARIABLE, sizeof **out, &page));
    shared_status_t *shared = *out = page;
    shared->version = SHARED_STATUS_VERSION;
    shared->wrapper = getpid();
    shared->supervised = supervised;
    atomic_store(&shared->step, -1);
    return TRAIN_OK;
}

shared_status_t *shared_status_attach(void)
{
    static shared_status_t own;
    atomic_store(&own.step, -1);
    bool is_foreign;
    shared_status_t *shared = shared_page_attach(SHARED_STATUS_VARIABLE, sizeof own, &is_foreign);
    /* It belongs to the first process that asks, not to programs which that one starts. */
    int nobody = 0;
    if (is_foreign || (shared && shared->version != SHARED_STATUS_VERSION))
        say("trainrun and libtrain are of different versions; its reports will lack detail");
    else if (shared && atomic_compare_exchange_strong(&shared->pid, &nobody, getpid()))
        return shared;
    if (shared)
        munmap(shared, sizeof *shared);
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
