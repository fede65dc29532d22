/* A rank that waits in MPI spins, and so takes the CPU from the tests that run beside it. These
 * stand in for what each MPI calls as it spins, and sleep for a moment. */
#include "napping.h"

#include <dlfcn.h>
#include <math.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

#define SHORTEST_NAP_S 100e-6
#define LONGEST_NAP_S 2e-3
#define NAP_SHARE_OF_WAIT 0.05
#define LONGEST_GAP_IN_A_SPIN_S 500e-6

enum {
    POLLS_BETWEEN_NAPS = 10
};

static _Thread_local double wait_began_s;

static double now_s(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void napping_begin_wait(void)
{
    wait_began_s = now_s();
}

/* A thread that works between its polls is left alone: tests measure its time in MPI. */
static void nap_if_spinning(void)
{
    static _Thread_local double last_poll;
    static _Thread_local unsigned polls;
    double now = now_s();
    polls = now - last_poll < LONGEST_GAP_IN_A_SPIN_S ? polls + 1 : 0;
    last_poll = now;
    if (polls && polls % POLLS_BETWEEN_NAPS == 0) {
        double nap_s = wait_began_s ? NAP_SHARE_OF_WAIT * (now - wait_began_s) : 0;
        nap_s = fmin(fmax(nap_s, SHORTEST_NAP_S), LONGEST_NAP_S);
        nanosleep(&(struct timespec){.tv_nsec = (long)(nap_s * 1e9)}, NULL);
        last_poll = now_s();
    }
}

/* Open MPI's. */
int sched_yield(void)
{
    nap_if_spinning();
    return 0;
}

__attribute__((constructor)) static void make_open_mpi_yield(void)
{
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", false);
}

#ifdef MPICH
/* MPICH never yields, but polls UCX. Where threads share it, it does so under a lock, and a nap
 * there would keep the other threads out of MPI for as long as the wait lasts. */
static _Thread_local bool has_polled_in_vain;

static void nap_after_poll(void)
{
    if (has_polled_in_vain)
        nap_if_spinning();
    has_polled_in_vain = false;
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    static _Thread_local int (*real)(pthread_mutex_t *);
    if (!real)
        *(void **)&real = dlsym(RTLD_NEXT, __func__);
    int error = real(mutex);
    nap_after_poll();
    return error;
}

unsigned ucp_worker_progress(void *worker);
unsigned ucp_worker_progress(void *worker)
{
    static _Thread_local unsigned (*real)(void *);
    if (!real)
        *(void **)&real = dlsym(RTLD_NEXT, __func__);
    nap_after_poll(); /* if it takes no lock */
    unsigned events = real(worker);
    has_polled_in_vain = !events;
    return events;
}
#endif
