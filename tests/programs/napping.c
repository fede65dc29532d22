/* A rank that waits in MPI spins, and so takes the CPU from the tests that run beside it. These
 * stand in for what each MPI calls as it spins, and sleep for a moment. */
#include "script.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>

#define NAP_S 100e-6

enum {
    POLLS_BETWEEN_NAPS = 20
};

/* Open MPI's. */
int sched_yield(void)
{
    script_sleep(NAP_S);
    return 0;
}

__attribute__((constructor)) static void make_open_mpi_yield(void)
{
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", false);
}

/* MPICH never yields, but polls UCX. */
unsigned ucp_worker_progress(void *worker);
unsigned ucp_worker_progress(void *worker)
{
    static _Thread_local unsigned (*real)(void *), idle_polls;
    if (!real)
        *(void **)&real = dlsym(RTLD_NEXT, __func__);
    unsigned events = real(worker);
    if (!events && ++idle_polls % POLLS_BETWEEN_NAPS == 0)
        script_sleep(NAP_S);
    return events;
}
