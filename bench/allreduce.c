/* What the collectives over 64 MB of floats cost, beside an MPI_Allreduce of their sum. */
#include "timing.h"

#include <mpi.h>
#include <train/state.h>

enum {
    FLOATS = 16 << 20,
    ROUNDS = 21
};

typedef enum way {
    BY_MPI,
    MEAN,
    BY_SHARES,
    WAYS
} way_t;

static float numbers[FLOATS];

static double time_ms(train_context_t *ctx, way_t way)
{
    for (int i = 0; i < FLOATS; i++)
        numbers[i] = (float)i;
    train_barrier(ctx);
    double began = now();
    if (way == BY_MPI) {
        MPI_Allreduce(MPI_IN_PLACE, numbers, FLOATS, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    } else if (way == MEAN) {
        train_allreduce_float(ctx, numbers, FLOATS, TRAIN_REDUCE_MEAN);
    } else {
        train_reduce_scatter_float(ctx, numbers, FLOATS, TRAIN_REDUCE_MEAN);
        train_allgather(ctx, numbers, FLOATS, sizeof *numbers);
    }
    train_barrier(ctx);
    return (now() - began) * 1e3;
}

int main(void)
{
    double times[WAYS][ROUNDS];
    train_context_t *ctx = train_get_context();
    if (!ctx)
        return 1;
    for (int round = 0; round < ROUNDS; round++)
        for (way_t way = 0; way < WAYS; way++)
            times[way][round] = time_ms(ctx, way);
    if (train_get_world_rank(ctx) == 0)
        printf("{\"mpi_ms\": %f, \"mean_ms\": %f, \"shares_ms\": %f}\n",
               median(times[BY_MPI], ROUNDS), median(times[MEAN], ROUNDS),
               median(times[BY_SHARES], ROUNDS));
    return train_finalize() != TRAIN_OK;
}
