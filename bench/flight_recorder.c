/* What the flight recorder adds to a collective. That is far below the noise of a real one, so this
 * does what libtrain_mpi does around one, and leaves the collective out. */
#include "profiler/mpi_hooks.h"
#include "timing.h"

#include <dlfcn.h>
#include <mpi.h>

enum {
    CALLS = 100000,
    ROUNDS = 51
};

static double time_hook(mpi_recorder_hook_f record)
{
    double began = now();
    for (int call = 0; call < CALLS; call++) {
        atomic_bool *is_open = record(&(mpi_collective_t){
            MPI_CALL_Allreduce, .has_count = true, .comm = (uintptr_t)MPI_COMM_WORLD, .count = 64,
            .type = (uintptr_t)(call % 2 ? MPI_FLOAT : MPI_INT)});
        atomic_store_explicit(is_open, false, memory_order_relaxed);
    }
    return (now() - began) / CALLS * 1e9;
}

static double time_allreduce(void)
{
    double began = now();
    for (int call = 0, value = 0; call < CALLS / 100; call++)
        PMPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    return (now() - began) / CALLS * 100 * 1e9;
}

int main(void)
{
    double ours[ROUNDS], baseline[ROUNDS];
    train_context_t *ctx = train_get_context();
    _Atomic mpi_recorder_hook_f *slot = dlsym(RTLD_DEFAULT, MPI_RECORDER_HOOK_SYMBOL);
    if (!ctx || !slot || !atomic_load(slot))
        return 1;
    train_span_begin(ctx, "gradients");
    for (int round = 0; round < ROUNDS; round++) {
        ours[round] = time_hook(atomic_load(slot));
        baseline[round] = time_allreduce();
    }
    if (train_get_world_rank(ctx) == 0)
        printf("{\"record_ns\": %f, \"allreduce_ns\": %f}\n", median(ours, ROUNDS),
               median(baseline, ROUNDS));
    return train_finalize() != TRAIN_OK;
}
