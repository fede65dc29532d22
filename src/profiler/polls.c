#include "profiler/polls.h"

#include "profiler/mpi_hooks.h"
#include "profiler/spans.h"

#include <dlfcn.h>

/* The CPU time of a turn that only spins, and at most of one that sleeps. */
enum {
    SPIN_NS = 5000,
    SLEEP_NS = 200000
};

static const _Atomic int64_t *current_step;

static struct wait *wait_of(span_thread_t *thread)
{
    return &thread->waits[TRAIN_SPAN_COMMUNICATION - 1];
}

static bool has_idled_since(const struct poll *last)
{
    int64_t used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - last->cpu_ns;
    int64_t passed_ns = clock_ns(CLOCK_MONOTONIC) - last->wall_ns;
    return last->step == atomic_load(current_step)
           && used_ns < MAX(SPIN_NS, MIN(passed_ns / 2, SLEEP_NS));
}

static bool begin(void)
{
    uint64_t since = waits_watched_since();
    span_thread_t *thread = !since ? NULL : span_thread ? span_thread : thread_enter();
    if (!thread || wait_of(thread)->depth)
        return false;
    struct poll *last = &thread->poll;
    bool goes_on = last->failed >= since && last->waited == atomic_load(&wait_of(thread)->ticks)
                   && has_idled_since(last);
    last->began = goes_on ? last->failed : ticks_now();
    return true;
}

static void end(bool found)
{
    span_thread_t *thread = span_thread;
    struct poll *last = &thread->poll;
    uint64_t now = ticks_now(), spent = now > last->began ? now - last->began : 0;
    last->waited = atomic_fetch_add(&wait_of(thread)->ticks, spent) + spent;
    last->failed = found ? 0 : now;
    if (found)
        return;
    last->step = atomic_load(current_step);
    last->wall_ns = clock_ns(CLOCK_MONOTONIC);
    last->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void polls_attach_to_mpi(const _Atomic int64_t *step)
{
    static const mpi_poll_hooks_t hooks = {begin, end};
    const mpi_poll_hooks_t *_Atomic *slot = dlsym(RTLD_DEFAULT, MPI_POLL_HOOKS_SYMBOL);
    current_step = step;
    if (slot)
        atomic_store(slot, &hooks);
}
