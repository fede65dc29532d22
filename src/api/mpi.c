#include "comm/comm.h"
#include "runtime/context.h"

#include <train/mpi.h>

train_status_t train_init_comm(MPI_Comm comm, const train_options_t *options)
{
    return context_init(&comm, comm == MPI_COMM_NULL, options);
}

static bool mpi_is_running(void)
{
    int started, ended;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return started && !ended;
}

train_status_t train_init_fortran_comm(MPI_Fint comm, const train_options_t *options)
{
    if (!mpi_is_running())
        return error_report(FAIL(
            TRAIN_ERR_STATE, "a communicator may be given only between MPI_Init and MPI_Finalize"));
    return train_init_comm(MPI_Comm_f2c(comm), options);
}

MPI_Comm train_get_comm(const train_context_t *ctx)
{
    const MPI_Comm *comm = ctx ? comm_for_program() : NULL;
    return comm ? *comm : MPI_COMM_SELF;
}

MPI_Fint train_get_fortran_comm(const train_context_t *ctx)
{
    return mpi_is_running() ? MPI_Comm_c2f(train_get_comm(ctx)) : -1;
}
