#include "context/context.h"

#include <train/mpi.h>

train_status_t train_init_comm(MPI_Comm comm, const train_options_t *options)
{
    return context_init(&comm, comm == MPI_COMM_NULL, options);
}
