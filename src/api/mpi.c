#include "runtime/context.h"

#include <train/mpi.h>

train_status_t train_init_comm(MPI_Comm comm, const train_options_t *options)
{
    return context_init(&comm, comm == MPI_COMM_NULL, options);
}

train_status_t train_init_fortran_comm(MPI_Fint comm, const train_options_t *options)
{
    int started, ended;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (!started || ended)
        return error_report(FAIL(
            TRAIN_ERR_STATE, "a communicator may be given only between MPI_Init and MPI_Finalize"));
    return train_init_comm(MPI_Comm_f2c(comm), options);
}
