/* What train_should_stop costs, beside an MPI_Allreduce of one int. */
#include "timing.h"

#include <mpi.h>
#include <stdio.h>

enum {
    CALLS = 2000,
    ROUNDS = 201
};

int main(void)
{
    double ours[ROUNDS], baseline[ROUNDS];
    train_context_t *ctx = train_get_context();
    if (!ctx)
        return 1;
    for (int round = 0; round < ROUNDS; round++) {
        double began = now();
        for (int call = 0; call < CALLS; call++)
            train_should_stop(ctx);
        double between = now();
        for (int call = 0; call < CALLS; call++) {
            int own = 0, any;
            MPI_Allreduce(&own, &any, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        }
        ours[round] = (between - began) / CALLS * 1e9;
        baseline[round] = (now() - between) / CALLS * 1e9;
    }
    if (train_get_world_rank(ctx) == 0)
        printf("{\"poll_ns\": %f, \"allreduce_ns\": %f}\n", median(ours, ROUNDS),
               median(baseline, ROUNDS));
    return train_finalize() != TRAIN_OK;
}
