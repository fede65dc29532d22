/* MPI's own least and greatest keep or drop a NaN by the order of the ranks. Ours keep it. */
#include "comm/private.h"

static MPI_Op least = MPI_OP_NULL, greatest = MPI_OP_NULL;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define KEEP_EXTREMES(real, beats) \
    for (int i = 0, end = *count; i < end; i++) { \
        real heard = ((const real *)from)[i], own = ((real *)into)[i]; \
        real extreme = heard beats own ? heard : own; \
        ((real *)into)[i] = isunordered(heard, own) ? (real)NAN : extreme; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

static void keep_least(void *from, void *into, int *count, MPI_Datatype *type)
{
    if (*type == MPI_FLOAT)
        KEEP_EXTREMES(float, <)
    else
        KEEP_EXTREMES(double, <)
}

static void keep_greatest(void *from, void *into, int *count, MPI_Datatype *type)
{
    if (*type == MPI_FLOAT)
        KEEP_EXTREMES(float, >)
    else
        KEEP_EXTREMES(double, >)
}

train_status_t mpi_operations_create(void)
{
    TRY_MPI(PMPI_Op_create(keep_least, true, &least));
    return mpi_checked(PMPI_Op_create(keep_greatest, true, &greatest));
}

void mpi_operations_free(void)
{
    PMPI_Op_free(&least);
    PMPI_Op_free(&greatest);
}

MPI_Op mpi_operation(train_reduction_t how, MPI_Datatype type)
{
    bool is_real = type == MPI_FLOAT || type == MPI_DOUBLE;
    if (how == TRAIN_REDUCE_MIN)
        return is_real ? least : MPI_MIN;
    if (how == TRAIN_REDUCE_MAX)
        return is_real ? greatest : MPI_MAX;
    return MPI_SUM;
}
